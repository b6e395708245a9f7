from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("accounts/", include("identity.urls")),
    path("admin/", admin.site.urls),
]
