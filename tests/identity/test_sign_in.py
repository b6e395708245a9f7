from datetime import timedelta

import pytest
from django.utils import timezone

from identity import actions, callers
from identity.models import PasswordLink
from tests.cast import PASSWORD
from tests.identity.conftest import is_signed_in, logged, sign_in

NEW = {"password1": "plum kettle orbit", "password2": "plum kettle orbit"}


def test_a_person_signs_in_with_any_letter_case_and_out_by_post(cast):
    browser = sign_in(" Clerk@Example.COM ")
    assert browser.page.url == "/inbox/"
    assert logged("person.signed_in") == [(cast.clerk, "user:clerk@example.com", {"address": "127.0.0.1"})]
    browser.get("/accounts/logout/")
    assert is_signed_in(browser)
    browser.post("/accounts/logout/")
    assert not is_signed_in(browser)


@pytest.mark.parametrize("page", ["signup", "email", "password/reset"])
def test_there_is_no_self_service(cast, page):
    assert sign_in(cast.clerk.email).get(f"/accounts/{page}/").status_code == 404


def test_a_service_cannot_sign_in(cast):
    cast.service.set_password(PASSWORD)
    cast.service.save()
    assert not any(is_signed_in(sign_in(name)) for name in ["billing", "service:billing", ""])


def test_five_failures_lock_an_account_from_every_address(cast):
    for attempt in range(5):
        sign_in("CLERK@example.com", "wrong", REMOTE_ADDR=f"192.0.2.{attempt}")
    assert "Too many failed attempts" in sign_in(cast.clerk.email).page.text
    assert is_signed_in(sign_in(cast.analyst.email))


def test_an_address_is_limited_whatever_it_claims_to_forward(cast):
    for attempt in range(30):
        sign_in(f"guess{attempt}@example.com", HTTP_X_FORWARDED_FOR=f"192.0.2.{attempt}")
    assert not is_signed_in(sign_in(cast.clerk.email, HTTP_X_FORWARDED_FOR="192.0.2.200"))
    assert is_signed_in(sign_in(cast.clerk.email, REMOTE_ADDR="192.0.2.200"))


def test_the_admin_site_has_no_sign_in_or_password_form_of_its_own(cast, client, admin):
    response = client.post("/admin/login/", {"username": cast.admin.email, "password": PASSWORD})
    assert response.url == "/accounts/login/?next=/admin/"
    assert not is_signed_in(client)
    assert admin.get("/admin/password_change/").url == "/accounts/password/change/"


def test_deactivation_ends_sign_ins_keys_and_links_for_good(cast, client):
    browser = sign_in(cast.clerk.email)
    _, secret = actions.issue_key(actor=None, owner=cast.clerk)
    link = actions.issue_password_link(actor=None, person=cast.clerk)
    actions.deactivate(actor=cast.admin, accounts=[cast.clerk])
    refused = sign_in(cast.clerk.email)
    assert refused.page.status_code == 403

    actions.reactivate(actor=cast.admin, accounts=[cast.clerk])
    assert not is_signed_in(browser)
    assert not is_signed_in(refused)
    assert client.get(link).status_code == 410
    with pytest.raises(callers.KeyRefused, match="revoked"):
        callers.from_key(secret)
    assert is_signed_in(sign_in(cast.clerk.email))


def test_changing_a_password_ends_the_other_sign_ins(cast):
    here, elsewhere = sign_in(cast.clerk.email), sign_in(cast.clerk.email)
    weak = here.post("/accounts/password/change/", {"oldpassword": PASSWORD, "password1": "abc", "password2": "abc"})
    assert "too short" in weak.text
    here.post("/accounts/password/change/", {"oldpassword": PASSWORD, **NEW})
    assert is_signed_in(here)
    assert not is_signed_in(elsewhere)
    assert logged("person.password_changed") == [(cast.clerk, cast.clerk.ref, {"via": "old password"})]


def test_a_link_sets_a_password_once(cast, client):
    link = actions.issue_password_link(actor=cast.admin, person=cast.clerk)
    assert client.get(link)["Referrer-Policy"] == "strict-origin"
    assert "too short" in client.post(link, {"password1": "abc", "password2": "abc"}).text
    assert client.post(link, NEW).url == "/inbox/"
    assert is_signed_in(sign_in(cast.clerk.email, NEW["password1"]))
    assert client.post(link, NEW).status_code == 410
    assert logged("person.password_changed") == [(cast.clerk, cast.clerk.ref, {"via": "link"})]


def test_a_link_ends_when_replaced_or_expired(cast, client):
    older, newer = (actions.issue_password_link(actor=cast.admin, person=cast.clerk) for _ in range(2))
    assert (client.get(older).status_code, client.get(newer).status_code) == (410, 200)
    PasswordLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.post(newer, NEW).status_code == 410
