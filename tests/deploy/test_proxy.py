import html
import re
from email import message_from_bytes, policy
from urllib.parse import urljoin, urlsplit

import pytest
import requests

from tests.deploy.tls_proxy import VISITOR, tls_proxy
from tests.live import eventually
from tests.pages.browsing import Office

LINKS = re.compile(r'\b(href|src|action|formaction|data-[a-z-]+)="((?:/|\.\./|https://127)[^"]*)"')


def crawl(page, base, *starts):
    """Follows one link of each shape. Returns the pages that it read."""
    waiting, shapes, read = [base + start for start in starts], set(), []
    while waiting:
        address = waiting.pop()
        shape = re.sub(r"/[^/]*[0-9][^/]*", "/*", urlsplit(address).path)
        if shape in shapes:
            continue
        shapes.add(shape)
        reply = page.request.get(address, timeout=20_000)
        assert reply.url.startswith(f"{base}/") and reply.status in (200, 403, 405), (address, reply.status)
        if "html" in reply.headers.get("content-type", ""):
            read.append(shape)
            for attribute, link in LINKS.findall(reply.text()):
                if attribute.startswith("data-") and link == "/":  # the key that opens search
                    continue
                target = urljoin(reply.url, html.unescape(link))
                assert target.startswith(f"{base}/"), (address, attribute, link)
                if attribute in ("href", "src"):
                    waiting.append(target)
    return read


@pytest.mark.parametrize("strips", [True, False])
def test_everything_stays_under_the_prefix(site, browser, strips):
    with tls_proxy(site, "/team/approvals", strips=strips) as proxy:
        base, mail = proxy.url, site.folder / "mail"
        site.env |= {"INBOX_BASE_URL": base, "INBOX_TRUSTED_PROXIES": "1", "EMAIL_URL": f"filemail:///{mail}"}
        site.staff()
        site.start()
        office = Office(site, browser)
        run_id = office.ask("Pay the invoice")
        office.url = base

        options = {"headers": {"Authorization": f"Bearer {office._keys['service']}"}, "verify": proxy.certificate}
        body = {"workflowId": "approval", "inputs": {"title": "Another", "approverGroupRefs": ["finance"]}}
        created = requests.post(f"{base}/runs", json=body, **options).json()
        assert requests.get(urljoin(base, created["statusUrl"]), **options).json()["runId"] == created["runId"]
        options["headers"] = {"Authorization": f"Bearer {office._keys['clerk']}"}
        following = requests.get(f"{base}/api/approvals?limit=1", **options).json()["next"]
        assert requests.get(following, **options).status_code == 200

        page = office.sign_in("clerk", ignore_https_errors=True, extra_http_headers={"X-Forwarded-For": "192.0.2.1"})
        assert len(crawl(page, base, "/", "/docs/api/")) > 5
        page.get_by_role("link", name="Pay the invoice").first.click()
        page.get_by_role("button", name=re.compile("^Approve")).last.click()
        office.url = site.url
        eventually(lambda: page.wait_for_timeout(50) or office.status(run_id) == "completed")
        cookies = {cookie["name"]: cookie for cookie in page.context.cookies()}
        assert {cookie["path"] for cookie in cookies.values()} == {"/team/approvals/"}
        assert cookies["sessionid"]["secure"] and cookies["csrftoken"]["secure"] and cookies["time-zone"]
        assert page.request.get(f"{base}/inbox/").headers["strict-transport-security"] == "max-age=31536000"

        office.url = base
        admin = office.sign_in("admin", ignore_https_errors=True)
        admin.goto(f"{base}/admin/")
        if strips:
            assert len(crawl(admin, base, "/admin/")) > 20
        log = str(site.sql("SELECT * FROM identity_auditentry"))
        assert VISITOR in log and "192.0.2.1" not in log

        [letter, *_] = eventually(lambda: [file for file in mail.glob("*") if file.stat().st_size], 60)
        text = message_from_bytes(letter.read_bytes(), policy=policy.default).get_body(["plain"]).get_content()
        links = re.findall(r"https?://\S+", text)
        assert links and all(link.startswith(f"{base}/inbox/") for link in links)
        assert (proxy.strays, office.errors) == ([], [])
