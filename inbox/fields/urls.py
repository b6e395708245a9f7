from django.urls import path

from inbox.fields import picker

urlpatterns = [path("names/", picker.suggest, name="names")]
