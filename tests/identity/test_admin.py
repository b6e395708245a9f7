import re

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test.utils import CaptureQueriesContext

from identity import actions, callers, directory
from identity.models import Account, ApiKey, AuditEntry, Group, Role
from tests.admin.pressing import filled, press, secret_on
from tests.cast import person
from tests.identity.conftest import logged, sign_in

AT = "/admin/identity"


def bulk(browser, model, action, *rows):
    data = {"action": action, "_selected_action": [row.pk for row in rows], "confirmed": "yes"}
    return browser.post(f"{AT}/{model}/", data, follow=True)


def test_only_the_role_admin_opens_the_site(cast, admin):
    outsider = sign_in(cast.outsider.email)
    for path in ["/admin/", f"{AT}/group/", f"{AT}/person/{cast.clerk.pk}/password_link/"]:
        assert outsider.get(path, follow=True).status_code == 403
        assert admin.get(path).status_code == 200
    assert admin.get("/admin/auth/group/").status_code == 404
    assert admin.get("/admin/account/emailaddress/").status_code == 404


def test_on_one_object_an_admin_has_only_what_was_granted(cast):
    assert cast.controller.has_perm("identity.hold_role", cast.controller_role)
    assert not cast.admin.has_perm("identity.hold_role", cast.controller_role)


def test_pages_cost_the_same_with_more_rows(cast, admin):
    key, _ = actions.issue_key(actor=None, owner=cast.service)
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.finance)
    rows = {"person": cast.clerk, "serviceaccount": cast.service, "group": cast.finance, "apikey": key}
    rows |= {"role": cast.controller_role}
    paths = [f"{AT}/{model}/{page}" for model, row in rows.items() for page in ["", "?q=e", f"{row.pk}/change/"]]

    def cost(path):
        with CaptureQueriesContext(connection) as queries:
            assert admin.get(path).status_code == 200, path
        return len(queries)

    cost(paths[0])
    before = {path: cost(path) for path in paths}
    for number in range(4):
        group = actions.create_keyed(Group, actor=None, key=f"team{number}")
        actions.grant_role(actor=None, role=cast.controller_role, holder=group)
        extra = person(f"extra{number}", groups=[group, cast.finance], roles=[cast.controller_role])
        actions.issue_key(actor=extra, owner=extra)
    assert [path for path in paths if cost(path) > before[path]] == []


def test_a_new_person_is_offered_a_link(cast, admin, client):
    created = admin.post(f"{AT}/person/add/", {"email": "Buyer@example.com", "in_groups": "Finance"})
    assert admin.get(created.url).status_code == 200
    assert not logged("person.password_link_issued")
    link = secret_on(admin.post(created.url, {"confirmed": "yes"}))
    assert "buyer@example.com" in client.get(link).text
    assert logged("group.member_added")[-1] == (cast.admin, "group:finance", {"member": "user:buyer@example.com"})
    assert logged("person.password_link_issued")[0][:2] == (cast.admin, "user:buyer@example.com")


def test_a_refused_form_keeps_what_was_typed(cast, admin):
    page = admin.post(f"{AT}/person/add/", {"email": "CLERK@example.com", "name": "Second Clerk"})
    assert "already exists" in page.text
    assert "Second Clerk" in page.text


def test_an_edit_is_logged_with_before_and_after(cast, admin):
    form = {"email": cast.clerk.email, "name": "Senior Clerk"}
    admin.post(f"{AT}/person/{cast.clerk.pk}/change/", form)
    change = {"before": {"name": "Clerk"}, "after": {"name": "Senior Clerk"}}
    assert logged("person.changed") == [(cast.admin, cast.clerk.ref, change)]
    assert not cast.clerk.groups.exists()


def test_forms_and_filters_show_what_is_held(cast, admin):
    role = cast.controller_role
    actions.grant_role(actor=None, role=role, holder=cast.finance)
    for model, row, field, held in [
        ("person", cast.clerk, "in_groups", cast.finance),
        ("person", cast.controller, "roles", role),
        ("group", cast.finance, "roles", role),
        ("role", role, "groups", cast.finance),
    ]:
        page = admin.get(f"{AT}/{model}/{row.pk}/change/")
        assert filled(page, "Save")[field] == [held.ref]

    def listed(**query):
        return set(admin.get(f"{AT}/person/", query).context["cl"].result_list)

    members = set(Account.objects.filter(groups=cast.finance.pk))
    assert listed(holding="group:finance") == members
    assert listed(holding="Controller") == members | {cast.controller}


def test_a_service_gets_its_requester_policy(cast, admin):
    form = {"name": "Deploy", "must_name_requester": "on", "requesters": cast.clerk.ref}
    admin.post(f"{AT}/serviceaccount/add/", form)
    assert directory.requester_policy(Account.objects.get(service_name="deploy").pk) == (True, [cast.clerk.pk])
    assert logged("service.requesters_changed")[0][2] == {"before": [], "after": [cast.clerk.ref]}


def test_a_group_keeps_its_key_even_after_deletion(cast, admin):
    page = press(admin.get(f"{AT}/group/add/"), "Add", label="Legal")
    group = Group.objects.get(key="legal")
    press(press(page, "Add", picked=cast.analyst), "Save", key="law", label="Law")
    bulk(admin, "group", "delete_selected", group)
    before = {"label": "Law", "holders": [cast.analyst.ref], "roles": []}
    assert logged("group.deleted") == [(cast.admin, "group:legal", {"before": before})]
    assert "never used again" in admin.post(f"{AT}/group/add/", {"key": "legal", "label": "Legal"}).text


def test_a_groups_page_leads_to_its_history(cast, admin):
    page = admin.get(f"{AT}/group/{cast.finance.pk}/change/").text
    log = admin.get(re.search('href="([^"]+)">Show in the audit log', page)[1])
    assert {entry.action for entry, *_ in log.context["rows"]} == {"group.created", "group.member_added"}


def test_accounts_and_built_in_roles_cannot_be_deleted(cast, admin):
    auditor = Role.objects.get(key="auditor")
    assert admin.post(f"{AT}/person/{cast.clerk.pk}/delete/", {"confirmed": "yes"}).status_code == 404
    assert "does not apply" in admin.post(f"{AT}/role/{auditor.pk}/delete/", {"confirmed": "yes"}, follow=True).text
    assert "built in" in bulk(admin, "role", "delete_selected", auditor, cast.controller_role).text
    assert Role.objects.filter(key="controller").exists()


@pytest.mark.parametrize("route", ["deactivate", "bulk", "leave", "remove", "withdraw", "delete", "bulk delete"])
def test_the_last_admin_stays(cast, admin, route):
    role, me = Role.objects.get(key="admin"), cast.admin
    it = actions.create_keyed(Group, actor=None, key="it")
    actions.add_member(actor=None, group=it, account=me)
    actions.grant_role(actor=None, role=role, holder=it)
    actions.grant_role(actor=None, role=role, holder=cast.service)  # it cannot sign in, so it does not count
    actions.withdraw_role(actor=None, role=role, holder=me)
    path, form = {
        "deactivate": (f"person/{me.pk}/deactivate/", {"confirmed": "yes"}),
        "bulk": (
            "person/",
            {"action": "deactivate_selected", "_selected_action": [cast.clerk.pk, me.pk], "confirmed": 1},
        ),
        "leave": (f"person/{me.pk}/change/", {"email": me.email, "name": "Renamed"}),
        "remove": (f"group/{it.pk}/change/", {"members": "remove", "_selected_action": me.pk, "confirmed": "yes"}),
        "withdraw": (f"role/{role.pk}/change/", {"label": "Admin"}),
        "delete": (f"group/{it.pk}/delete/", {"confirmed": "yes"}),
        "bulk delete": ("group/", {"action": "delete_selected", "_selected_action": [it.pk], "confirmed": "yes"}),
    }[route]
    entries = AuditEntry.objects.count()
    assert "no active admin" in admin.post(f"{AT}/{path}", form, follow=True).text
    assert directory.holds_role(me.pk, "admin")
    assert AuditEntry.objects.count() == entries


def test_bulk_deactivation_logs_each_person(cast, admin):
    bulk(admin, "person", "deactivate_selected", cast.analyst, cast.clerk)
    assert [target for _, target, _ in logged("person.deactivated")] == [cast.analyst.ref, cast.clerk.ref]


def test_a_key_is_shown_once_and_can_be_revoked(cast, admin):
    form = {"owner": cast.service.ref, "scopes": ["runs:read"], "workflows": ["approval", "approval-batch"], "days": 30}
    page = admin.post(f"{AT}/apikey/add/", form)
    secret, key = secret_on(page), ApiKey.objects.get()
    caller = callers.from_key(secret)
    assert (caller.scopes, caller.workflows) == ({"runs:read"}, {"approval", "approval-batch"})
    assert round((key.expires_at - key.created_at).total_seconds() / 86400) == 30
    assert "no-store" in page["Cache-Control"]
    assert "messages" not in page.cookies
    kept = [session.get_decoded() for session in Session.objects.all()], logged("key.issued")
    assert secret not in f"{kept}{admin.get(f'{AT}/apikey/{key.pk}/change/').text}"

    admin.get(f"{AT}/apikey/{key.pk}/revoke/?confirmed=yes")
    assert callers.from_key(secret)
    admin.post(f"{AT}/apikey/{key.pk}/revoke/", {"confirmed": "yes"})
    with pytest.raises(callers.KeyRefused):
        callers.from_key(secret)


def test_a_person_gets_no_admin_scope_without_the_role(cast, admin):
    page = admin.post(f"{AT}/apikey/add/", {"owner": cast.clerk.ref, "scopes": ["runs:admin"]})
    assert "needs the role admin" in page.text
    assert not ApiKey.objects.exists()
