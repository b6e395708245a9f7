import re
import subprocess
import sys

from django.core import serializers
from django.core.wsgi import get_wsgi_application
from django.test import Client

from identity.models import AuditEntry
from identity.scim.models import Connection
from tests.scim.conftest import Directory, members, user_body


def test_scim2_tester_finds_nothing_wrong(transactional_db, settings):
    from scim2_client.engines.wsgi import WSGISCIMClient
    from scim2_tester import Status, check_server

    settings.INBOX_BASE_URL = "http://testserver"
    headers = {"Authorization": f"Bearer {Directory('corp').secret}"}
    client = WSGISCIMClient(get_wsgi_application(), base_url="http://testserver/scim/v2", headers=headers)
    results = check_server(client, seed=1)
    findings = [result.reason for result in results if result.status != Status.SUCCESS]
    # Okta's PUT leaves out externalId, so we keep the stored one.
    # The PUT without userName deactivates, which always applies.
    assert [each for each in findings if not re.match(r"PUT \S+ without (externalId|userName)", each)] == []
    assert {result.resource_type for result in results} >= {"User", "Group"}


def test_only_a_bearer_secret_opens_it(idp, cast):
    idp.client.force_login(cast.admin)
    idp.get("nowhere", expect=404)
    idp.send("POST", "Users", "x" * 9_000_000, expect=413)
    idp.secret = ""
    for path in ("", "Users", "Users/", "ServiceProviderConfig", "nowhere"):
        idp.get(path, expect=401)
    idp.send("POST", "Users", user_body("buyer"), expect=401)


def test_a_connection_reaches_only_its_own_users_and_groups(idp):
    user = idp.user("buyer")
    group = idp.group("Tax", user)
    for other in (Directory("corp"), Directory("partner")):
        assert other.ids("Users") == other.ids("Groups") == []
        for path in (f"Users/{user}", f"Groups/{group}"):
            other.get(path, expect=404)
            other.patch(path, {"op": "replace", "path": "displayName", "value": "Mine"}, expect=404)
            other.send("DELETE", path, expect=404)
        other.patch(
            f"Groups/{other.group('Tax')}", {"op": "add", "path": "members", "value": members(user)}, expect=400
        )


def test_an_admin_makes_rotates_and_revokes_a_secret(idp, cast):
    browser = Client()
    browser.force_login(cast.admin)

    def secret_after(path, **form):
        return re.search(r"owi_scim_\w+", browser.post(f"/admin/scim/connection/{path}/", form).text)[0]

    idp.secret = secret_after("add", provider=idp.provider.pk, label="Staff")
    user = idp.user("buyer")
    pk = Connection.objects.get(label="Staff").pk
    for page in ("", f"{pk}/change/", f"{pk}/rotate/"):
        response = browser.get(f"/admin/scim/connection/{page}")
        assert "Staff" in response.text
        assert idp.secret not in response.text
    assert idp.secret not in serializers.serialize("json", [*Connection.objects.all(), *AuditEntry.objects.all()])

    new = secret_after(f"{pk}/rotate", confirmed="1")
    idp.get("Users", expect=401)
    idp.secret = new
    assert idp.ids("Users") == [user]
    browser.post(f"/admin/scim/connection/{pk}/revoke/", {"confirmed": "1"})
    idp.get("Users", expect=401)

    browser.force_login(Connection.objects.get(pk=pk).provider.identities.get().account)
    browser.post(f"/admin/scim/connection/{pk}/rotate/", {"confirmed": "1"})
    assert not Connection.objects.get(pk=pk).enabled


def test_a_reload_neither_makes_a_second_connection_nor_replaces_the_secret(idp, cast):
    browser = Client()
    browser.force_login(cast.admin)

    def send_twice(path, **form):
        path = f"/admin/scim/connection/{path}/"
        form["csrfmiddlewaretoken"] = str(browser.get(path).context["csrf_token"])
        idp.secret = re.search(r"owi_scim_\w+", browser.post(path, form).text)[0]
        assert idp.secret in browser.post(path, form, follow=True).text
        idp.get("Users")

    send_twice("add", provider=idp.provider.pk, label="Staff")
    send_twice(f"{Connection.objects.get(label='Staff').pk}/rotate", confirmed="1")


def test_the_scim_libraries_are_not_loaded_at_start():
    script = (
        "import django, sys; django.setup(); import openwop_host.urls; "
        "print(sorted({'scim2_server', 'scim2_models', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
