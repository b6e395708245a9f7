from django.urls import include, path

from inbox.fields import picker

urlpatterns = [path("names/", picker.suggest, name="names"), path("", include("inbox.policy_forms.urls"))]
