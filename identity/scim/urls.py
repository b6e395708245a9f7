from django.urls import re_path

from identity.scim import views

urlpatterns = [re_path(r"^(?P<path>[\s\S]*)$", views.endpoint)]
