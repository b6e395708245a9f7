"""A double click whose sendings overlap, on a real server."""

from concurrent.futures import ThreadPoolExecutor

import requests
from lxml import html

from tests.cast import PASSWORD


def form_of(page, **typed):
    [*_, form] = html.fromstring(page.text).forms
    return dict(form.form_values()) | typed


def test_a_form_that_arrives_four_times_at_once_makes_one_key(shared_site):
    session, url = requests.Session(), shared_site.url
    login = f"{url}/accounts/login/"
    token = form_of(session.get(login))["csrfmiddlewaretoken"]
    session.post(login, {"csrfmiddlewaretoken": token, "login": "admin@example.com", "password": PASSWORD})
    address = f"{url}/admin/identity/apikey/add/"
    form = form_of(session.get(address), owner="service:billing", label="at once")
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: requests.post(address, form, cookies=session.cookies, timeout=60), range(4)))
    [secret] = {html.fromstring(page.text).get_element_by_id("secret").text for page in pages}
    assert shared_site.sql("SELECT prefix FROM identity_apikey WHERE label = 'at once'") == [(secret[:12],)]
