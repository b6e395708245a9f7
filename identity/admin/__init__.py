# Importing an admin module registers its models, so these two come before we unregister them.
import allauth.account.admin  # noqa: F401
import django.contrib.auth.admin  # noqa: F401
from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth.models import Group

from identity.admin import accounts, groups_and_roles, keys, site  # noqa: F401

admin.site.unregister([Group, EmailAddress])
site.set_up()
