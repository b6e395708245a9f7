import csv
import io

import pytest

from identity import actions
from identity.models import Role
from tests.cast import person
from tests.pages.conftest import signed_in  # noqa: F401

REGISTER = "/inbox/register/"


@pytest.fixture
def auditor(cast, signed_in):  # noqa: F811
    role = Role.objects.filter(key="auditor").first() or actions.create_keyed(Role, actor=None, key="auditor")
    return signed_in(person("auditor", roles=[role]))


def shown(client, **filters):
    response = client.get(REGISTER, filters)
    assert response.status_code == 200, response.context["filters"].errors
    return response.context


def titles(client, **filters):
    return sorted(row.title for row in shown(client, **filters)["rows"])


def exported(client, kind="request.csv", query=""):
    response = client.post(f"{REGISTER}export/{query}", {"as": kind})
    assert response.status_code == 200
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def money(value, currency="EUR"):
    return {"value": value, "currency": currency}
