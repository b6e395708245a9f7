from tests.pages.browsing import office  # noqa: F401


def test_the_reference_shows_every_operation_within_the_content_policy_and_can_try_one(office):  # noqa: F811
    page, asked = office.visitor(), []
    page.on("request", lambda request: asked.append(request.url))
    policy = page.goto(f"{office.url}/docs/api/").headers["content-security-policy"]
    assert "script-src 'self';" in policy and "unsafe" not in policy

    page.get_by_text("Check the server's health").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    assert '"ok"' in page.locator(".live-responses-table").inner_text()

    paths = page.request.get(f"{office.url}/openapi.json").json()["paths"]
    assert page.locator(".opblock").count() == sum(map(len, paths.values()))
    page.get_by_text("Start a run", exact=True).click()
    page.get_by_text("Pay invoice 42").wait_for()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(url.startswith((office.url, "data:")) for url in asked)
