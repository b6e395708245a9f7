import csv
import io
import re
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from django.utils.html import strip_tags

from identity import actions, callers, cover, people_file, people_import, totp
from identity.models import Account, AuditEntry, Group, PasswordLink, Role
from inbox.models import PeopleUpload
from inbox.people import pages
from openwop_host.jobs.models import Job
from tests.clock import run_jobs
from tests.identity.conftest import admin, is_signed_in, logged, sign_in  # noqa: F401
from tests.identity.test_admin import secret_on
from tests.notifications.conftest import smtp  # noqa: F401
from tests.notifications.mail_server import text

# ruff: noqa: F811
PEOPLE = "/admin/identity/person"
FILE = "email,name,groups\nbuyer@example.com,=1+1,Purchasing|finance\nclerk@example.com,Senior Clerk,finance\n"


def upload(browser, content=FILE):
    return browser.post(f"{PEOPLE}/import/", {"file": SimpleUploadedFile("staff.csv", content.encode())}, follow=True)


def apply(browser, preview):
    path = preview.request["PATH_INFO"]
    form = {"previewed": re.search(r'value="([0-9a-f]{64})"', preview.text)[1]}
    assert "<progress" in browser.post(path, form, follow=True).text
    run_jobs()
    return browser.get(path)


def form_on(page, **fields):
    return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1], **fields}


def test_reach_names_holders_cover_and_unknown_refs(cast, admin, monkeypatch):
    monkeypatch.setattr(pages, "PER_PAGE", 3)
    now = timezone.now()
    cover.arrange(actor=cast.admin, absent=cast.clerk, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(1))
    actions.deactivate(actor=None, accounts=[cast.analyst])
    query = {"refs": '["GRP:finance", controller, user:clerk@example.com, group:finanse]'}
    first, second = (admin.get(f"{PEOPLE}/reach/", query | {"page": number}) for number in (1, 2))
    assert "4 accounts could vote, and 1 more by cover" in first.text
    assert first.context["reached"].unknown == ["group:finanse"]
    assert [(who, list(map(strip_tags, held)), covered) for _, who, held, covered in first.context["rows"]] == [
        (cast.outsider.email, [], ["Clerk"]),
        (cast.clerk.email, ["Finance", "Clerk"], []),
        (cast.controller.email, ["Controller"], []),
    ]
    assert [row[1] for row in second.context["rows"]] == [cast.requester.email, cast.treasurer.email]


@pytest.mark.parametrize("page", ["reach/", "import/", "import/1/", "import/1/invite/"])
def test_the_pages_are_for_admins(cast, page):
    assert sign_in(cast.clerk.email).get(f"{PEOPLE}/{page}", follow=True).status_code == 403


def test_an_upload_is_previewed_applied_and_repeatable(cast, admin, clock):
    entries = AuditEntry.objects.count()
    preview = upload(admin)
    assert dict(preview.context["plan"].changes) == {
        "group:purchasing": ['New group "Purchasing"'],
        "user:clerk@example.com": ['Renamed from "Clerk" to "Senior Clerk"'],
        "user:buyer@example.com": ['New person "=1+1"', "Joins group:purchasing", "Joins group:finance"],
    }
    assert AuditEntry.objects.count() == entries
    assert "Memberships added: 2" in apply(admin, preview).text
    assert logged("person.created")[-1][:2] == (cast.admin, "user:buyer@example.com")
    assert Account.objects.get(pk=cast.clerk.pk).name == "Senior Clerk"
    assert not upload(admin).context["plan"].changes
    clock.wait(8 * 86_400_000)
    assert not PeopleUpload.objects.exists()


def test_a_bad_row_stops_the_upload(cast, admin):
    page = upload(admin, FILE + "nobody,Nobody,\n")
    assert "Row 4:" in page.text
    assert "previewed" not in page.text
    assert not Group.objects.filter(key="purchasing").exists()


def test_nothing_is_applied_that_was_not_previewed(cast, admin):
    preview = upload(admin)
    actions.grant_role(actor=None, role=Role.objects.get(key="admin"), holder=cast.finance)
    again = apply(admin, preview)
    assert "changed since the preview" in again.text
    assert again.context["plan"].new_admins == ["buyer@example.com"]
    assert not Account.objects.filter(email="buyer@example.com").exists()
    assert "was imported." in apply(admin, again).text


def test_an_import_that_breaks_halfway_leaves_nothing(cast, admin, monkeypatch):
    preview = upload(admin)
    monkeypatch.setattr(actions, "add_members", lambda **kwargs: 1 / 0)
    assert "Nothing was imported" in apply(admin, preview).text
    assert not Account.objects.filter(email="buyer@example.com").exists()


def test_a_long_import_reports_progress(cast, monkeypatch):
    monkeypatch.setattr(people_import, "STEP", 1)
    told = []
    people_import.apply(actor=None, file=people_file.read(FILE.encode()), progress=lambda *step: told.append(step))
    assert told == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_with_mail_off_an_import_is_invited_by_download(cast, admin, client, settings):
    settings.INBOX_MAIL_IS_ON = False
    path = apply(admin, upload(admin)).request["PATH_INFO"] + "invite/"
    form = form_on(admin.get(path), confirmed="yes")
    download = admin.post(path, form)
    _, (email, name, link) = csv.reader(io.StringIO(download.content.decode("utf-8-sig")))
    assert (email, name) == ("buyer@example.com", "'=1+1")
    assert "no-store" in download["Cache-Control"]
    assert admin.post(path, form).content == download.content
    assert "buyer@example.com" in client.get(link).text


def test_an_invitation_is_mailed_when_the_server_is_back(cast, admin, client, smtp, clock):
    buyer, leaver = (actions.create_person(actor=None, email=f"{job}@example.com") for job in ("buyer", "leaver"))
    chosen = [buyer.pk, leaver.pk, cast.clerk.pk]
    admin.post(f"{PEOPLE}/", {"action": "invite_selected", "_selected_action": chosen, "confirmed": "yes"})
    assert not PasswordLink.objects.exists()
    actions.deactivate(actor=None, accounts=[leaver])
    actions.reactivate(actor=None, accounts=[leaver])
    smtp.refused.add(buyer.email)
    clock.wait(1000)
    assert "No such mailbox" in Job.objects.get(kind="invitation").error
    smtp.refused.clear()
    clock.wait(5000)
    assert smtp.readers() == ["buyer"]
    assert "buyer@example.com" in client.get(re.search(r"http\S+", text(smtp.mails[0]))[0]).text


def test_a_reset_ends_the_password_and_sign_ins(cast, admin, smtp):
    clerk = sign_in(cast.clerk.email)
    assert is_signed_in(clerk)
    admin.post(f"{PEOPLE}/{cast.clerk.pk}/reset_password/", {"confirmed": "yes"})
    run_jobs()
    assert not is_signed_in(clerk)
    assert not is_signed_in(sign_in(cast.clerk.email))
    assert "has reset your password" in text(smtp.to("clerk")[0])
    assert "lock you out" in admin.post(f"{PEOPLE}/{cast.admin.pk}/reset_password/", {"confirmed": 1}, follow=True).text


def test_an_authenticator_can_be_reset(cast, admin):
    Authenticator.objects.create(user=cast.clerk, type=Authenticator.Type.TOTP, data={})
    assert "Reset authenticator" in admin.get(f"{PEOPLE}/{cast.clerk.pk}/change/").text
    admin.post(f"{PEOPLE}/{cast.clerk.pk}/reset_totp/", {"confirmed": "yes"})
    assert not totp.is_on(cast.clerk)


@pytest.mark.parametrize("page", ["password_link", "reset_password"])
def test_a_reload_keeps_the_link_that_was_shown(cast, admin, client, settings, page):
    settings.INBOX_MAIL_IS_ON = False
    path = f"{PEOPLE}/{cast.clerk.pk}/{page}/"
    form = form_on(admin.get(path), confirmed="yes")
    link = secret_on(admin.post(path, form))
    assert secret_on(admin.post(path, form)) == link
    assert client.get(link).status_code == 200


def test_a_keys_use_is_shown(cast, admin):
    form = {"owner": cast.service.ref, "scopes": "audit:read", "days": 1}
    secret = secret_on(admin.post("/admin/identity/apikey/add/", form))
    assert admin.get("/admin/identity/apikey/").text.count("<time") == 1
    assert callers.from_key(secret).scopes == {"audit:read"}
    assert admin.get("/admin/identity/apikey/").text.count("<time") == 2


def test_no_links_are_made_while_password_sign_in_is_off(cast, admin, settings):
    settings.INBOX_PASSWORD_SIGN_IN = False
    buyer = actions.create_person(actor=None, email="buyer@example.com")
    for page in ["invite", "password_link", "reset_password"]:
        assert "does not apply" in admin.post(f"{PEOPLE}/{buyer.pk}/{page}/", {"confirmed": "yes"}, follow=True).text
    form = {"action": "invite_selected", "_selected_action": [buyer.pk], "confirmed": "yes"}
    assert "need no invitation" in admin.post(f"{PEOPLE}/", form, follow=True).text


def test_a_full_stop_makes_no_second_role(cast, admin):
    preview = upload(admin, "email,roles\nclerk@example.com,Controller.\n")
    assert preview.context["plan"].changes == [(cast.clerk.ref, ["Gets role:controller"])]
