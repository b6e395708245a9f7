import re

import pytest
from allauth.mfa.models import Authenticator
from django.test import Client

from identity import actions, totp
from identity.models import PasswordLink
from openwop_host.jobs.models import Job
from tests.cast import PASSWORD
from tests.clock import run_jobs
from tests.identity.conftest import is_signed_in, sign_in
from tests.identity.test_sign_in import NEW
from tests.notifications.conftest import smtp  # noqa: F401
from tests.notifications.mail_server import text
from tests.sso.idp import who
from tests.sso.test_passwords import turn_on

# ruff: noqa: F811
RESET = "/accounts/password/reset/"


def forget(email):
    page = Client().post(RESET, {"email": email})
    run_jobs()
    return page


def test_a_locked_out_person_resets_their_password_at_a_colleagues_desk(cast, smtp):
    for _ in range(5):
        sign_in(cast.clerk.email, "wrong")
    assert "Too many" in sign_in(cast.clerk.email).page.text
    assert RESET in Client().get("/accounts/login/").text
    forget("Clerk@example.com")
    link = re.search(r"http\S+", text(smtp.to("clerk")[0]))[0]
    desk = sign_in(cast.analyst.email)
    assert "This signs out analyst@example.com" in desk.get(link).text
    desk.post(link, NEW)
    assert who(desk) == cast.clerk.email
    assert is_signed_in(sign_in(cast.clerk.email, NEW["password1"]))
    run_jobs()
    assert smtp.subjects("clerk")[1:] == ["OpenWOP Inbox: Your password was changed"]


def test_a_link_does_not_pass_the_second_step(cast):
    codes = turn_on(sign_in(cast.clerk.email))
    desk = sign_in(cast.analyst.email)
    desk.post(actions.issue_password_link(actor=None, person=cast.clerk), NEW)
    assert who(desk) is None
    desk.post("/accounts/two-step/code/", {"code": codes[0]})
    assert who(desk) == cast.clerk.email


def test_the_page_tells_nobody_who_has_an_account(cast, smtp):
    actions.create_person(actor=None, email="sso@example.com")
    actions.deactivate(actor=None, accounts=[cast.analyst])
    for job in ("nobody", "sso", "analyst", "clerk"):
        assert f"If {job}@example.com has a password here" in forget(f"{job}@example.com").text
    assert smtp.readers() == ["clerk"]
    assert [forget(cast.clerk.email).status_code for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize("setting", ["INBOX_MAIL_IS_ON", "INBOX_PASSWORD_SIGN_IN"])
def test_there_is_no_reset_without_mail_or_passwords(cast, smtp, settings, setting):
    setattr(settings, setting, False)
    assert forget(cast.clerk.email).status_code == 404


def test_an_admins_reset_voids_a_wish_that_is_still_queued(cast, smtp):
    Client().post(RESET, {"email": cast.clerk.email})
    actions.reset_password(actor=cast.admin, person=cast.clerk)
    run_jobs()
    assert not PasswordLink.objects.exists()


def test_people_are_told_of_changes_to_their_sign_in(cast, smtp, django_capture_on_commit_callbacks):
    browser = sign_in(cast.clerk.email)
    with django_capture_on_commit_callbacks(execute=True):
        turn_on(browser)
    browser.post("/accounts/password/change/", {"oldpassword": PASSWORD, **NEW})
    totp.reset(actor=cast.admin, person=cast.clerk)
    link = actions.issue_password_link(actor=None, person=cast.clerk)
    actions.update_person(actor=cast.admin, person=cast.clerk, email="other@example.com", name="Clerk")
    run_jobs()
    assert sorted(subject.partition(": ")[2] for subject in smtp.subjects("clerk")) == [
        "An admin reset your two-step sign-in",
        "An authenticator app was added",
        "The email that you sign in with was changed",
        "Your password was changed",
    ]
    assert Client().get(link).status_code == 410


@pytest.mark.parametrize(("others", "left"), [([], set()), (["totp"], {"totp", "recovery_codes"})])
def test_an_admins_reset_ends_passkeys_too_and_recovery_codes_unless_an_app_is_left(cast, others, left):
    for kind in ("webauthn", "recovery_codes", *others):
        Authenticator.objects.create(user=cast.clerk, type=kind, data={})
    actions.reset_password(actor=cast.admin, person=cast.clerk)
    assert set(Authenticator.objects.values_list("type", flat=True)) == left


def test_mail_reaches_an_address_with_an_accent(cast, smtp, settings):
    settings.EMAIL_BACKEND = "inbox.notifications.smtp.Backend"
    actions.create_person(actor=None, email="jörg@example.com", password=PASSWORD)
    smtp.refused.add("jörg@example.com")
    forget("jörg@example.com")
    assert "No such mailbox" in Job.objects.get(kind="password-reset").error
    smtp.refused.clear()
    forget("JÖRG@example.com")
    assert "jörg@example.com" in text(smtp.to("jörg")[0])
