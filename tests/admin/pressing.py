"""Fills in and sends the admin's forms as a browser without scripts would."""

import re

from lxml import html


def words(page):
    """What can be read in a page's main part."""
    return " ".join(" ".join(html.fromstring(page.text).find(".//main").itertext()).split())


def secret_on(page):
    return re.search(r'id="secret">([^<]+)<', page.text)[1]


def filled(page, button, **typed):
    """The data of the form that has this button. Rows stand for their refs, and `tick` takes rows to select."""
    [pressed] = [each for each in html.fromstring(page.text).iter("button") if each.text_content().strip() == button]
    data = {}
    for name, value in next(pressed.iterancestors("form")).form_values():
        if value or name not in data:  # a picker sends its empty box too
            data.setdefault(name, []).append(value)
    if pressed.get("name"):
        data[pressed.get("name")] = [pressed.get("value")]
    if "tick" in typed:
        data["_selected_action"] = [getattr(row, "pk", row) for row in typed.pop("tick")]
    for name, value in typed.items():
        data[name] = [getattr(one, "ref", one) for one in (value if isinstance(value, list) else [value])]
    return data


def press(page, button, /, **typed):
    """Returns the page on which the browser ends up."""
    return page.client.post(page.wsgi_request.get_full_path(), filled(page, button, **typed), follow=True)
