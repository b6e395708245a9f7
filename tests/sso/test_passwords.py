import base64
import io
import time

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.core.management import CommandError, call_command
from django.test import Client

from identity import actions, totp
from identity.models import AuditEntry
from tests.cast import PASSWORD
from tests.sso.idp import who


def with_password(person):
    browser = Client()
    browser.post("/accounts/login/", {"login": person.email, "password": PASSWORD})
    return browser


def turn_on(browser):
    assert "Confirm that it is you" in browser.get("/accounts/two-step/on/", follow=True).text
    browser.post("/accounts/password/confirm/", {"password": PASSWORD})
    secret = browser.get("/accounts/two-step/on/").context["form"].secret
    code = TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time()).decode()
    return browser.post("/accounts/two-step/on/", {"code": code}, follow=True).context["unused_codes"]


def recovery_link(*args):
    call_command("recover_admin", *args, stdout=(out := io.StringIO()))
    return out.getvalue().strip()


def test_two_steps_until_an_admin_resets_them(cast, django_capture_on_commit_callbacks):
    first = with_password(cast.clerk)
    with django_capture_on_commit_callbacks(execute=True):
        codes = turn_on(first)
    assert codes[0] not in first.get("/accounts/two-step/recovery-codes/").text
    for page in ("", "off/", "recovery-codes/new/"):
        assert "site-header" in first.get(f"/accounts/two-step/{page}").text
    for expected in (cast.clerk.email, None):
        browser = with_password(cast.clerk)
        assert who(browser) is None
        browser.post("/accounts/two-step/code/", {"code": codes[0]})
        assert who(browser) == expected
    totp.reset(actor=cast.admin, person=cast.clerk)
    assert who(with_password(cast.clerk))
    assert AuditEntry.objects.filter(action__in=["person.totp_added", "person.totp_reset"]).count() == 2


def test_a_deactivation_between_the_steps_leaves_no_sign_in(cast):
    codes = turn_on(with_password(cast.clerk))
    browser = with_password(cast.clerk)
    actions.deactivate(actor=None, accounts=[cast.clerk])
    browser.post("/accounts/two-step/code/", {"code": codes[0]})
    actions.reactivate(actor=None, accounts=[cast.clerk])
    assert who(browser) is None


def test_activity_does_not_lengthen_a_sign_in(cast, monkeypatch):
    browser, start = with_password(cast.clerk), time.time()
    monkeypatch.setattr(time, "time", lambda: start + 11 * 3600)
    browser.session.save()
    assert who(browser)
    monkeypatch.setattr(time, "time", lambda: start + 12 * 3600 + 1)
    assert who(browser) is None


def test_with_passwords_off_a_command_lets_an_admin_in_once(client, cast, settings):
    settings.INBOX_PASSWORD_SIGN_IN = False
    assert who(with_password(cast.admin)) is None
    assert 'type="password"' not in client.get("/accounts/login/").text
    link = recovery_link(cast.admin.email)
    assert client.get(link).status_code == 200
    assert who(client) is None
    client.post(link)
    assert who(client) == cast.admin.email
    assert Client().post(link).status_code == 410


def test_a_recovery_link_is_for_admins_and_ends_with_a_deactivation(client, cast):
    with pytest.raises(CommandError, match="not an active admin"):
        recovery_link(cast.clerk.email)
    link = recovery_link(cast.clerk.email, "--make-admin")
    actions.deactivate(actor=None, accounts=[cast.clerk])
    actions.reactivate(actor=None, accounts=[cast.clerk])
    assert client.post(link).status_code == 410
