import pytest
from lxml import html

from openwop_host.runs import catalogue
from tests.admin.conftest import admin, signed_in  # noqa: F401
from tests.admin.pressing import words
from tests.policies.conftest import api, company  # noqa: F401


class Tab:
    """The editor in a browser without scripts."""

    def __init__(self, page):
        self.page = page

    @property
    def tree(self):
        return html.fromstring(self.page.text)

    @property
    def words(self):
        return words(self.page)

    def do(self, *buttons, **typed):
        """Presses each in turn, having typed before the first. In a control's name, __ stands for -."""
        for button in buttons:
            form = self.tree.get_element_by_id("editor")
            assert form.xpath(".//button[@value=$value]", value=button), f"there is no {button} in: {self.words}"
            data = {}
            for name, value in form.form_values():
                data.setdefault(name, []).append(value.replace("\n", "\r\n"))
            for name, value in typed.items():
                assert form.xpath(".//*[@name=$name]", name=name.replace("__", "-")), f"there is no {name}"
                data[name.replace("__", "-")] = value
            self.page, typed = self.page.client.post(form.action, data | {"do": button}, follow=True), {}
            assert self.page.status_code == 200
        return self

    def save(self, **typed):
        assert "Saved." in self.do("check", "save", **typed).words, self.words

    def text_of(self, element_id):
        return " ".join(self.tree.get_element_by_id(element_id).text_content().split())

    def value(self, name):
        return self.tree.xpath("//*[@name=$name]", name=name)[-1].value


def stored(policy_id="invoice"):
    return catalogue.current(policy_id).workflow.policy.source


def opened(client, policy_id="invoice"):
    return Tab(client.get(f"/admin/policy/{policy_id}/edit/"))


@pytest.fixture
def tab(company, admin):  # noqa: F811
    return opened(admin)
