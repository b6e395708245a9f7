import shutil
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.utils import timezone
from playwright.sync_api import expect, sync_playwright

from identity.models import Cover
from tests.cast import PASSWORD
from tests.clock import run_jobs
from tests.notifications.mail_server import text

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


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
        ({"deputy": "nobody@example.com"}, "Nobody here has that email"),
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
    form = {"absent": cast.clerk.pk, "deputy": cast.clerk.pk, "first_day": day(0), "last_day": day(1)}
    assert "Nobody can stand in for themselves" in admin.post(f"{url}add/", form).text
    page = admin.post(f"{url}add/", form | {"deputy": cast.outsider.pk}, follow=True).text
    assert "Outsider will stand in for Clerk" in page
    run_jobs()
    assert smtp.readers() == ["outsider"]
    admin.post(url, {"action": "end", "_selected_action": Cover.objects.get().pk})
    assert not Cover.objects.exists()


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
def test_arranging_cover_in_a_browser(site):
    site.staff()
    site.start()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 375, "height": 800})
        page.set_default_timeout(5_000)
        page.goto(f"{site.url}/inbox/settings/")
        page.get_by_label("Email").fill("clerk@example.com")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()

        page.get_by_label("Stand-in's email").fill("typo@example.com")
        page.get_by_label("Last day").fill(str(day(3)))
        page.get_by_role("button", name="Arrange cover").click()
        expect(page.get_by_text("Nobody here has that email")).to_be_visible()
        page.get_by_label("Stand-in's email").fill("outsider@example.com")
        page.get_by_role("button", name="Arrange cover").click()
        expect(page.get_by_text("Outsider stands in for you")).to_be_visible()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            found = Axe().run(page)
            assert not found.violations_count, found.generate_report()

        page.get_by_role("button", name="End cover").click()
        expect(page.get_by_text("The cover has ended")).to_be_visible()
        expect(page.get_by_text("Outsider stands in for you")).to_have_count(0)
