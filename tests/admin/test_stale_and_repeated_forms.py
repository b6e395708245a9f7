from django.core.cache import cache
from django.db import connection

from identity import actions, callers
from identity.admin import resending
from identity.models import Account, ApiKey, AuditEntry, Group
from tests.admin.pressing import filled, press, secret_on, words

AT = "/admin/identity"


def test_a_page_that_was_opened_earlier_undoes_nothing(cast, admin):
    legal = actions.create_keyed(Group, actor=None, key="legal")
    page = admin.get(f"{AT}/person/{cast.clerk.pk}/change/")
    actions.update_person(actor=None, person=cast.clerk, email="married@example.com", name="Married Name")
    actions.set_manager(actor=None, person=cast.clerk, manager=cast.treasurer)
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.clerk)

    saved = filled(press(page, "Save", in_groups=[cast.finance, legal]), "Save")

    assert (saved["email"], saved["name"]) == (["married@example.com"], ["Married Name"])
    assert (saved["in_groups"], saved["roles"]) == (["group:legal"], ["role:controller"])
    assert saved["reports_to"] == [cast.treasurer.ref]


def test_a_field_that_both_changed_is_asked_about(cast, admin):
    page = admin.get(f"{AT}/group/{cast.finance.pk}/change/")
    actions.relabel(actor=None, row=cast.finance, label="Treasury")
    page = press(page, "Save", label="Accounts")
    assert "Somebody changed this to “Treasury”" in page.text
    assert Group.objects.get().label == "Treasury"
    press(page, "Save")
    assert Group.objects.get().label == "Accounts"


def test_a_stale_page_keeps_a_tick_that_was_set_meanwhile(cast, admin):
    page = admin.get(f"{AT}/serviceaccount/{cast.service.pk}/change/")
    actions.update_service(actor=None, service=cast.service, name="", must_name_requester=True, standing_requesters=[])
    press(page, "Save", name="Billing")
    assert Account.objects.filter(name="Billing", must_name_requester=True).exists()


def test_a_form_that_is_sent_again_shows_the_same_secret_and_stores_none(cast, admin, monkeypatch):
    page = admin.get(f"{AT}/apikey/add/", {"owner": cast.service.ref})
    first, second = (secret_on(press(page, "Issue a key")) for _ in range(2))
    assert first == second
    assert callers.from_key(first).key_id == ApiKey.objects.get().pk
    with connection.cursor() as cursor:
        cursor.execute("SELECT cache_key FROM identity_cache")
        kept = {key: cache.get(key.split(":", 2)[2]) for (key,) in cursor.fetchall()}
    assert len(kept) == 2
    assert first not in repr(kept)

    monkeypatch.setattr(resending, "SECRET_SECONDS", -1)  # as if the minutes had passed
    page = admin.get(f"{AT}/apikey/add/", {"owner": cast.service.ref})
    press(page, "Issue a key")
    assert "counted once" in words(press(page, "Issue a key"))
    assert ApiKey.objects.count() == 2


def test_a_link_that_was_just_copied_survives_a_reload(cast, admin, client):
    page = admin.get(f"{AT}/person/{cast.clerk.pk}/password_link/")
    link = secret_on(press(page, "Make link"))
    press(page, "Make link")
    assert cast.clerk.email in client.get(link).text


def test_a_form_without_a_secret_counts_once_too(cast, admin):
    page = admin.get(f"{AT}/group/add/")
    press(page, "Add", label="Legal")
    assert "counted once" in words(press(page, "Add", label="Legal"))
    assert AuditEntry.objects.filter(action="group.created", actor=cast.admin).count() == 1


def test_a_refused_form_can_be_sent_again_once_its_cause_is_gone(cast, admin):
    page = admin.get(f"{AT}/person/{cast.clerk.pk}/change/")
    assert "No match" in press(page, "Save", in_groups="Legal").text
    actions.create_keyed(Group, actor=None, key="legal", label="Legal")
    assert "Saved." in press(page, "Save", in_groups="Legal").text
