import pytest

from identity import actions
from identity.models import AuditEntry
from openwop_host.retention import periods
from openwop_host.retention.models import Hold
from openwop_host.runs.models import Gate
from tests.admin.pressing import filled, press, words
from tests.clock import run_jobs
from tests.policies.conftest import cost_centres
from tests.retention.searching import pass_days, where
from tests.retention.test_periods import approved, browser_of, key_of, stubs

PERIODS, HOLDS = "/admin/retention/period/", "/admin/retention/hold/"
DELETE = "Save, and delete their content"


@pytest.fixture
def admin(company):
    return browser_of(company.admin)


def test_a_period_is_set_only_as_it_was_previewed_and_a_hold_is_respected(api, admin, clock):
    old, held = approved(api, title="Old order"), approved(api, title="Disputed order")
    clock.skip(40 * periods.DAY_MS)
    assert "every request is kept whole" in words(admin.get(PERIODS))
    assert "Place a hold" in admin.get(f"/admin/runs/gate/{Gate.objects.first().pk}/change/").text
    mistyped = press(admin.get(f"{HOLDS}add/"), "Place hold", requests=f"{held}\nnonsense", reason="Case 7")
    assert "“nonsense” is not" in words(mistyped) and "Case 7" in mistyped.text and not Hold.objects.exists()
    link = f"https://inbox.example/inbox/{Gate.objects.get(run=key_of(held)).pk}/"
    listed = press(mistyped, "Place hold", requests=link)
    assert "Disputed order Case 7" in words(listed)

    form = admin.get(f"{PERIODS}add/")
    assert "Say for how many days" in words(press(form, "Preview"))
    assert "greater than or equal to 7" in words(press(form, "Preview", days="1"))
    preview = press(form, "Preview", days="30")
    assert "1 request loses its content" in words(preview) and "on legal hold" in words(preview)
    assert "Old order" in words(preview) and "Disputed order" not in words(preview)
    assert "10 days" in words(press(preview, DELETE, days="10")) and periods.stored() == {}
    assert "Nothing is deleted before" in words(press(preview, DELETE)) and periods.stored() == {"": 30}
    pass_days(clock, 1)
    assert stubs() == {key_of(old)}

    question = press(admin.get(HOLDS), "Release", tick=[key_of(held)])
    assert "past its period" in words(question)
    press(question, "Release", reason="Settled")
    pass_days(clock, 1)
    assert stubs() == {key_of(old), key_of(held)}


def test_taking_a_policys_own_period_away_is_previewed_too(api, admin, company, clock):
    approved(api)
    periods.set_period(actor=company.admin, workflow_id="approval", days=None)
    periods.set_period(actor=company.admin, workflow_id="", days=7)
    pass_days(clock, 8)
    preview = press(admin.get(f"{PERIODS}add/?workflow=approval"), "Preview", keep="default")
    press(preview, DELETE)
    assert periods.stored() == {"": 7}


def test_a_leaver_is_erased_with_a_button(api, admin, company):
    page = f"/admin/identity/person/{company.analyst.pk}/"
    run_id = api.service.ask(title="Ask analyst@example.com", requiredApprovals=2)
    api.analyst.vote(run_id)
    cost_centres(**{"analyst@example.com": "clerk"})  # a row's key is left for the admin
    assert "does not apply" in words(admin.get(f"{page}erase/", follow=True))
    actions.deactivate(actor=None, accounts=[company.analyst])
    assert f"{page}erase/" in admin.get(f"{page}change/").text
    assert "being erased" in words(press(admin.get(f"{page}erase/"), "Erase for good"))
    run_jobs()
    assert "Nothing was erased" in words(admin.get(f"{page}erase/"))
    api.clerk.vote(run_id)
    press(admin.get(f"{page}erase/?again"), "Erase for good")
    run_jobs()
    done = words(admin.get(f"{page}erase/"))
    assert "They are erased" in done and "Ask analyst@example.com" in done and "cost-centres" in done
    assert AuditEntry.objects.get(action="person.erased").actor == company.admin
    assert "identity_account" not in where("analyst")
    shown = words(admin.get(f"{page}change/"))
    assert "About the erasure" in shown and "Reactivate" not in shown
    assert admin.post(f"{page}change/", {"email": "back@example.com"}).status_code == 403


def test_only_admins_can_do_any_of_it(admin, company):
    sent = filled(press(admin.get(f"{PERIODS}add/"), "Preview", days="30"), "Save")
    actions.deactivate(actor=None, accounts=[company.analyst])
    for path in (f"{PERIODS}add/", f"{HOLDS}add/", f"/admin/identity/person/{company.analyst.pk}/erase/"):
        assert browser_of(company.clerk).post(path, sent, follow=True).status_code == 403
    assert periods.stored() == {}
