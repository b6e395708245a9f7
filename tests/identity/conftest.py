import json

import pytest
from django.test import Client

from identity.models import AuditEntry
from tests.cast import PASSWORD


def sign_in(email, password=PASSWORD, **request):
    browser = Client()
    browser.page = browser.post("/accounts/login/", {"login": email, "password": password}, **request)
    return browser


def is_signed_in(browser):
    return browser.get("/accounts/password/change/").status_code == 200


def logged(action):
    entries = AuditEntry.objects.filter(action=action).order_by("pk")
    return [(entry.actor, entry.target, json.loads(entry.details)) for entry in entries]


@pytest.fixture
def admin(cast):
    return sign_in(cast.admin.email)
