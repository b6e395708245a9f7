"""The main job, with a real server, the official SDK and a browser that runs no JavaScript."""

# ruff: noqa: F811

import pytest
from openwop_client import CreateRunRequest, OpenwopClient, ResolveInterruptRequest, WopError
from playwright.sync_api import expect

from tests.cast import PASSWORD
from tests.pages.browsing import CHROMIUM, browser  # noqa: F401 (test_requests.py takes them from here)


def open_as(browser, job, url):
    page = browser.new_page(java_script_enabled=False, viewport={"width": 375, "height": 800})
    page.goto(url)
    page.get_by_label("Email").fill(f"{job}@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(url)
    return page


@pytest.mark.parametrize("crashes", [False, True], ids=["steady", "killed and restarted"])
def test_a_client_asks_and_the_right_group_approves(request, browser, crashes):
    def between_steps():
        if crashes:
            site.kill()
            site.start()

    site = request.getfixturevalue("site" if crashes else "shared_site")
    if crashes:
        site.staff()
        site.start()
    keys = site.keys
    sdk = OpenwopClient(site.url, keys["service"])
    inputs = {
        "title": "Pay invoice 42",
        "approverGroupRefs": ["group:finance"],
        "requestedBy": "requester@example.com",
        "artifactData": {"supplier": "Example Ltd", "reference": "0" * 200, "lines": [dict.fromkeys("abcdefghij", 1)]},
    }
    run_id = sdk.runs_create(CreateRunRequest(workflowId="approval", inputs=inputs)).runId
    between_steps()

    for job in ("outsider", "admin", "requester"):
        with pytest.raises(WopError) as refusal:
            accept = ResolveInterruptRequest({"action": "accept"})
            OpenwopClient(site.url, keys[job]).interrupts_resolve_by_run(run_id, "gate", accept)
        assert refusal.value.status == 403
    assert sdk.runs_get(run_id).status == "waiting-approval"

    clerk = open_as(browser, "clerk", f"{site.url}/inbox/")
    clerk.get_by_role("link", name="Pay invoice 42").click()
    expect(clerk.get_by_text("Example Ltd")).to_be_visible()
    assert clerk.evaluate("document.documentElement.scrollWidth") == 375
    for job, told in [("admin", "not one of its approvers"), ("requester", "cannot decide your own request")]:
        page = open_as(browser, job, clerk.url)
        expect(page.get_by_text(told)).to_be_visible()
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert open_as(browser, "outsider", clerk.url).reload().status == 404
    analyst = open_as(browser, "analyst", clerk.url)

    clerk.get_by_label("Comment").fill("Matches the order.")
    clerk.get_by_role("button", name="Approve").click()
    expect(clerk.get_by_role("status")).to_contain_text("You approved")
    expect(clerk.get_by_text("Nothing is waiting for you")).to_be_visible()
    between_steps()

    analyst.get_by_label("Comment").fill("Too dear.")
    analyst.get_by_role("button", name="Reject").click()
    expect(analyst.get_by_role("alert")).to_contain_text("approved by Clerk")
    expect(analyst.get_by_label("Your comment")).to_have_value("Too dear.")

    run = sdk.runs_get(run_id)
    assert run.status == "completed"
    [vote] = run.variables["result"]["votes"]
    assert (vote["voter"]["ref"], vote["through"]) == ("user:clerk@example.com", "group:finance")
    assert vote["comment"] == "Matches the order."


def test_one_approver_edits_and_the_second_reads_the_change(shared_site, browser):
    site = shared_site
    sdk = OpenwopClient(site.url, site.keys["service"])
    data = {"payee": "Example Ltd", "note": "\nOne\r\ntwo\n", "urgent": True, "ref": None, "lines": [{"total": 90}]}
    inputs = {"title": "Pay", "approverGroupRefs": ["finance"], "requiredApprovals": 2, "artifactData": data}
    request = CreateRunRequest(workflowId="approval", inputs=inputs | {"actions": ["accept", "edit-accept"]})
    run_id = sdk.runs_create(request).runId

    clerk = open_as(browser, "clerk", f"{site.url}/inbox/")
    clerk.get_by_role("link", name="Pay").click()
    analyst = open_as(browser, "analyst", clerk.url)
    clerk.get_by_role("button", name="Edit").click()
    clerk.get_by_label("total").fill("7")
    clerk.get_by_label("total").press("Enter")  # would approve 7, if it sent the form
    clerk.get_by_label("total").fill("75")
    assert clerk.evaluate("document.documentElement.scrollWidth") == 375
    clerk.get_by_role("button", name="Approve with these edits").click()
    expect(clerk.get_by_role("status")).to_contain_text("waiting for others")

    analyst.get_by_role("button", name="Approve").click()
    expect(analyst.get_by_role("alert")).to_contain_text("has changed since you read it")
    expect(analyst.locator(".news .change")).to_have_text("Lines / #1 / Total removed: 90 added: 75")
    analyst.get_by_role("button", name="Approve").click()
    expect(analyst.get_by_role("status")).to_contain_text("You approved")
    assert sdk.runs_get(run_id).variables["result"]["artifactData"] == data | {"lines": [{"total": 75}]}
