"""What every admin page is built from. The pages themselves stand with their subjects, most in `inbox.admin`."""

# Importing an admin module registers its models, so these two come before we unregister them.
import allauth.account.admin  # noqa: F401
import django.contrib.auth.admin  # noqa: F401
from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth.models import Group

admin.site.unregister([Group, EmailAddress])
