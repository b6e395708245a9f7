"""Shows a page of ours inside the admin's list of people."""

from typing import Any, cast

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from identity.models import Person
from inbox.admin.people import PersonAdmin

PER_PAGE = 50


def people_admin() -> PersonAdmin:
    return cast(PersonAdmin, admin.site.get_model_admin(Person))


def page(request: HttpRequest, template: str, /, **context: Any) -> HttpResponse:
    return people_admin().page(request, template, folder="people", **context)
