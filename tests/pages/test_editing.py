import pytest

from inbox.item import diff
from openwop_host.engine.values import dumps, loads
from openwop_host.runs import rows
from tests.pages.forms import EVERY_ACTION, filled, gate_with, send, show

DATA = (
    r'{"to":"Old","price":10.50,"note":"\na\r\nb\rc ","none":null,"key":"[redacted]","paid":false,"code":"007",'
    r'"lines":[{"qty":1e3,"tags":[]}],"bank":{"name":"A","iban":"B"}}'
)


def draft(cast, data=DATA, **config):
    return gate_with(cast, actions=EVERY_ACTION, artifactData=loads(data), **config)


def edit(client, gate, **changes):
    return send(client, gate, "edit-accept", **filled(show(client, gate, "?edit"), changes))


def test_an_unchanged_form_is_a_plain_approval(cast, signed_in):
    gate = draft(cast)
    edit(signed_in(cast.clerk), gate)
    assert [(vote["action"], vote["version"]) for vote in rows.votes_of(gate.id)] == [("accept", 1)]


def test_only_what_was_changed_changes(cast, signed_in):
    gate = draft(cast)
    edit(signed_in(cast.clerk), gate, qty="2.50", paid="0", code="008")
    assert rows.get_gate(gate.id).edited == DATA.replace("1e3", "2.50").replace("false", "true").replace("007", "008")


def test_the_headline_amount_goes_when_an_edit_has_overtaken_it(cast, signed_in):
    gate, analyst = draft(cast, amount={"value": "5", "currency": "EUR"}, requiredApprovals=2), signed_in(cast.analyst)
    assert "item-amount" in show(analyst, gate).text
    edit(signed_in(cast.clerk), gate, qty="200")
    assert "item-amount" not in show(analyst, gate).text


@pytest.mark.parametrize(
    ("data", "label", "config"),
    [
        ('{"total":{"value":"12500.00","currency":"EUR"}}', "value", {}),
        ('{"total":12500.00}', "total", {"amount": {"value": "12500.00", "currency": "EUR"}}),
    ],
)
def test_the_amount_is_read_as_people_type_it(cast, signed_in, data, label, config):
    gate, clerk = draft(cast, data, amountField="total", **config), signed_in(cast.clerk)
    assert "Does 11.900 mean 11900 or 11.90?" in edit(clerk, gate, **{label: "11.900"}).text
    edit(clerk, gate, **{label: "11,900.00"})
    assert rows.get_gate(gate.id).edited == data.replace("12500", "11900")


def test_a_wrong_type_is_refused_by_field_and_the_rest_kept(cast, signed_in):
    gate = draft(cast)
    page = edit(signed_in(cast.clerk), gate, price="1,5", qty="true", none="{", to="New")
    assert page.status_code == 400
    assert [control.label for control in page.context["form"].controls if control.error] == ["Price", "None", "Qty"]
    assert 'value="1,5"' in page.text
    assert 'value="New"' in page.text
    assert rows.votes_of(gate.id) == []


def test_a_refused_edit_names_its_field_as_the_page_does(cast, signed_in):
    gate = draft(cast, '{"order":{"total":"5"}}', amountField="order.total", amount={"value": "5", "currency": "EUR"})
    page = edit(signed_in(cast.clerk), gate, total="9" * 31)
    assert page.status_code == 400 and "Order / Total" in page.text and "Data." not in page.text


def test_only_editable_fields_have_controls(cast, signed_in):
    gate, clerk = draft(cast, editableFields=["bank.name", "lines", "key"]), signed_in(cast.clerk)
    assert [c.label for c in show(clerk, gate, "?edit").context["form"].controls] == ["Qty", "Tags", "Name"]
    tags = show(clerk, gate, "?edit").context["form"].controls[1].name
    send(clerk, gate, "edit-accept", **{f"field-{n}": "5" for n in range(20)} | {tags: "[5]"})
    assert rows.get_gate(gate.id).content == loads(DATA) | {
        "lines": [{"qty": 5, "tags": [5]}],
        "bank": {"name": "5", "iban": "B"},
    }


def test_data_too_large_for_fields_is_edited_as_json(cast, signed_in):
    data = dumps({"price": loads("10.50"), "rows": list(range(2_000))})
    gate, clerk = draft(cast, data), signed_in(cast.clerk)
    [control] = show(clerk, gate, "?edit").context["form"].controls
    edit(clerk, gate, Data=control.text.replace("1999", "-1"))
    assert rows.get_gate(gate.id).edited == data.replace("1999", "-1")


def test_an_edit_lapses_approvals_and_a_stale_edit_keeps_its_typing(cast, signed_in):
    gate, clerk, treasurer = draft(cast, requiredApprovals=2), signed_in(cast.clerk), signed_in(cast.treasurer)
    stale = filled(show(treasurer, gate, "?edit"), {"to": "Mine"})
    send(clerk, gate, "accept")
    edit(signed_in(cast.analyst), gate, to="Theirs")
    for words in ("Edited by Analyst", "Old", "Theirs", "No longer counts", "decide again", "1 of 2 approved"):
        assert words in show(clerk, gate).text
    page = send(treasurer, gate, "edit-accept", **stale)
    assert page.status_code == 409
    for words in ("has changed since you read it", "Theirs", "Mine</textarea>"):
        assert words in page.text
    assert len(rows.votes_of(gate.id)) == 2


def test_a_removed_row_is_one_change():
    changes = diff.changes({"rows": [1, 2, 3], "n": 1}, {"rows": [1, 3], "n": True, "new": None})
    found = [(change.place, "<del>" in change.marked, "<ins>" in change.marked) for change in changes]
    assert found == [("Rows / #2", True, False), ("N", True, True), ("New", False, True)]
