from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from identity import actions
from identity.models import Cover
from tests.clock import run_jobs
from tests.notifications.mail_server import text
from tests.pages.axe import violations

HOUR = 3_600_000


def day(ahead):
    return timezone.localdate() + timedelta(days=ahead)


def arrange(client, **changes):
    form = {"deputy": "Outsider@example.com", "first_day": day(0), "last_day": day(3)} | changes
    return client.post("/inbox/settings/cover/", form)


def test_cover_is_whole_days_where_the_absent_person_lives(cast, pages):
    clerk, zone = pages(cast.clerk), ZoneInfo("Pacific/Auckland")
    clerk.post("/inbox/settings/", {"pace": "none", "time_zone": zone.key})
    arrange(clerk, first_day=day(5), last_day=day(5))
    cover = Cover.objects.get()
    assert (cover.starts_at, cover.ends_at) == tuple(datetime.combine(day(n), time.min, zone) for n in (5, 6))
    assert "You stand in for Clerk" in pages(cast.outsider).get("/inbox/settings/").text


def test_the_deputy_is_told_of_the_cover_and_of_new_requests(api, cast, pages, smtp):
    arrange(pages(cast.clerk))
    run_jobs()
    api.service.ask()
    run_jobs()
    assert smtp.subjects("outsider") == ["You stand in for Clerk", "Approval needed: Pay invoice 42"]
    assert "You stand in for Clerk" in text(smtp.to("outsider")[1])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"deputy": "nobody@example.com"}, "No match for"),
        ({"deputy": "clerk@example.com"}, "Nobody can stand in for themselves"),
        ({"first_day": date.max}, "cannot be before the first day"),
        ({"first_day": date.min, "last_day": date.min}, "in the past"),
        ({"last_day": date.max}, "within two years"),
    ],
)
def test_bad_cover_is_refused_with_the_cause(cast, pages, changes, cause):
    assert cause in arrange(pages(cast.clerk), **changes).text
    assert not Cover.objects.exists()


def test_only_those_concerned_end_cover(cast, pages):
    arrange(pages(cast.clerk))
    assert "already stands in" in arrange(pages(cast.clerk)).text
    end = f"/inbox/settings/cover/{Cover.objects.get().pk}/end/"
    pages(cast.analyst).post(end)
    assert Cover.objects.exists()
    pages(cast.outsider).post(end)
    assert not Cover.objects.exists()


def test_an_admin_arranges_and_ends_cover_for_anyone(cast, pages, smtp):
    admin, url = pages(cast.admin), "/admin/identity/cover/"
    form = {"absent": cast.clerk.ref, "deputy": cast.clerk.ref, "first_day": day(0), "last_day": day(1)}
    assert "Nobody can stand in for themselves" in admin.post(f"{url}add/", form).text
    page = admin.post(f"{url}add/", form | {"deputy": cast.outsider.ref}, follow=True).text
    assert "Outsider will stand in for Clerk" in page
    run_jobs()
    assert smtp.readers() == ["clerk", "outsider"]
    chosen = {"action": "end", "_selected_action": Cover.objects.get().pk}
    assert "Outsider for Clerk" in admin.post(url, chosen).text
    admin.post(url, chosen | {"confirmed": "1"})
    run_jobs()
    assert not Cover.objects.exists()
    assert smtp.subjects("clerk") == ["Outsider stands in for you", "Outsider no longer stands in for you"]


def test_a_new_time_zone_does_not_move_the_days(cast, pages):
    clerk = pages(cast.clerk)
    clerk.post("/inbox/settings/", {"pace": "none", "time_zone": "Pacific/Auckland"})
    arrange(clerk, first_day=day(5), last_day=day(6))
    clerk.post("/inbox/settings/", {"pace": "none", "time_zone": "America/Los_Angeles"})
    [row] = clerk.get("/inbox/settings/").context["covers"]
    assert (row["first"], row["last"], row["zone"]) == (day(5), day(6), "Pacific/Auckland")


@pytest.mark.parametrize(
    ("job", "other", "subject"),
    [
        ("clerk", "outsider", "You no longer stand in for Clerk"),
        ("outsider", "clerk", "Outsider no longer stands in for you"),
    ],
)
def test_ending_cover_asks_first_and_tells_the_other(cast, pages, smtp, job, other, subject):
    arrange(pages(cast.clerk))
    run_jobs()
    smtp.mails.clear()
    client, end = pages(getattr(cast, job)), f"/inbox/settings/cover/{Cover.objects.get().pk}/end/"
    assert f"{other.title()} is told by mail" in client.get(end).text
    assert Cover.objects.exists()
    client.post(end)
    run_jobs()
    assert (smtp.readers(), smtp.subjects(other)) == ([other], [subject])


def test_when_cover_runs_out_the_absent_person_hears_what_was_decided(api, cast, pages, smtp, clock):
    arrange(pages(cast.clerk), last_day=day(1))
    for title, action in (("Desk", "accept"), ("Yacht", "reject")):
        api.outsider.vote(api.service.ask(title=title), action)
    clock.wait(12 * HOUR)
    assert not smtp.to("clerk")
    clock.wait(37 * HOUR)
    clock.wait(2 * HOUR)
    [mail] = smtp.to("clerk")
    assert mail["Subject"] == "Cover has ended: Outsider made 2 decisions for you"
    assert all(part in text(mail) for part in ("Yacht", "Outsider, for Clerk: Rejected", "?view=decided&by=stand-in"))


def test_the_absent_person_hears_when_their_stand_in_has_left(cast, pages, smtp, clock):
    arrange(pages(cast.clerk))
    actions.deactivate(actor=None, accounts=[cast.outsider])
    clock.wait(HOUR)
    assert smtp.subjects("clerk") == ["Outsider no longer stands in for you"]


@pytest.mark.parametrize("scripts", [True, False])
def test_arranging_and_ending_cover_in_a_browser(office, scripts):
    page = office.sign_in("clerk", viewport={"width": 390, "height": 800}, java_script_enabled=scripts)

    def check():
        for scheme in ("light", "dark") if scripts else ():
            page.emulate_media(color_scheme=scheme)
            assert violations(page) == []

    page.goto(f"{office.url}/inbox/settings/")
    page.get_by_label("Last day").fill(str(day(3)))
    page.get_by_label("Stand-in").fill("outs")
    if scripts:
        expect(page.get_by_role("option", name="Outsider")).to_be_visible()
        check()
        page.get_by_role("option", name="Outsider").click()
    else:
        page.get_by_role("button", name="Arrange cover").click()
        page.get_by_role("radio", name="Outsider").check()
    page.get_by_role("button", name="Arrange cover").click()
    expect(page.get_by_text("Outsider stands in for you")).to_be_visible()
    page.get_by_role("link", name="End cover").click()
    check()
    page.get_by_role("button", name="End cover").click()
    expect(page.get_by_text("The cover has ended")).to_be_visible()
    expect(page.get_by_text("Outsider stands in for you")).to_have_count(0)
