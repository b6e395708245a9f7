"""Whatever is typed into an address or a picker, the answer is a page."""

import re

import pytest
from django.contrib import admin as django_admin
from django.urls import URLResolver

ODD = ["x", "9" * 30, "-1", "\0", "1\0", "²", "a " * 1500]


def routes(patterns, above=""):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, above + str(each.pattern))
        else:
            yield above + str(each.pattern)


@pytest.mark.parametrize("odd", ODD[:6])
def test_an_id_that_no_row_can_have_is_not_found(admin, odd):
    with_ids = [route for route in routes(django_admin.site.get_urls()) if "<" in route]
    assert len(with_ids) > 30
    for route in with_ids:
        address = "/admin/" + re.sub("<[^>]+>", odd.replace("\0", "%00"), route)
        assert (admin.get(address).status_code, admin.post(address).status_code) == (404, 404), address


@pytest.mark.parametrize("odd", ODD, ids=lambda odd: repr(odd[:30]))
def test_no_filter_selection_or_picker_breaks_a_page(cast, admin, ask, odd):
    ask()
    for pages in django_admin.site._registry.values():
        filters = [getattr(each, "parameter_name", None) or f"{each}__id__exact" for each in pages.list_filter]
        for name in [*filters, "q", "p", "o"]:
            assert admin.get(pages.list_url, {name: odd}).status_code < 500
        for action in pages.actions[:1]:
            assert admin.post(pages.list_url, {"action": action, "_selected_action": odd}).status_code == 302
    pickers = dict.fromkeys(["owner", "in_groups", "reports_to", "group", "absent", "provider", "shown"], odd)
    for model in ("identity/apikey", "identity/person", "identity/cover", "scim/connection", "notices/chataddress"):
        assert admin.post(f"/admin/{model}/add/", pickers).status_code == 200
        assert admin.get(f"/admin/{model}/add/", pickers).status_code < 500
    group = f"/admin/identity/group/{cast.finance.pk}/change/"
    assert admin.get(group, {"members": odd, "q": odd}).status_code < 500
    assert admin.post(group, {"members": "remove", "_selected_action": odd}).status_code == 302
    assert admin.post(group, {"members": "add", "picked": odd, "pasted": odd}).status_code == 200
