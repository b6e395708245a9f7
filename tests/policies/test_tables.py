"""Tables are read as people save them, and checked against the policies that route by them."""

import io

import pytest
from django.core.management import CommandError, call_command

from identity.models import AuditEntry
from openwop_host.engine.errors import Refusal
from openwop_host.policies import tables
from openwop_host.policies.models import Table
from tests.policies.conftest import approve, asked, cost_centres, invoice


@pytest.fixture
def load_table(company, tmp_path):
    def load(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        call_command("load_table", "cost-centres", tmp_path / "table.csv", stdout=(said := io.StringIO()))
        return said.getvalue()

    return load


@pytest.mark.parametrize(
    "text",
    [
        "code,name,owner\n007,Agents,group:legal|cfo@example.com\n",
        "\ufeffCost centres 2030;;;\r\n;;;\r\nCode; Name ;Owner;\r\n007 ;Agents; Legal | CFO@example.com;\r\n;;;\r\n",
        "code\tname\towner\n007\tAgents\tgrp:legal|user:cfo@example.com\n",
    ],
)
def test_a_file_routes_the_same_however_it_was_saved(api, load_table, text):
    assert load_table(text) == "cost-centres: updated (1 added, 0 changed, 4 removed)\n"
    assert load_table(text) == "cost-centres: unchanged\n"
    assert tables.search("cost-centres", "AGENT") == [("007", "Agents")]
    api.requester.start("invoice", **invoice(costCentre="007"))
    approve(api.analyst)
    assert asked(api) == {"lawyer", "cfo"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("code,owner\nA,cfo@example.com\nB,gone@example.com\n", "row 3: owner gone@example.com names no one"),
        ('code,owner\nA,"cfo@example.com, lead@example.com"\n', r"put \| between"),
        ("code,owner\nA 1,cfo@example.com\na1,\n", "row 3: has the same code as row 2"),
        ("code,owner\nA,\n,cfo@example.com\n", "row 3: needs its code"),
        ("code,ownr\nA,cfo@example.com\n", "Supplier invoice routes by a column owner, which is missing"),
        ("code,owner\n", "none below the headings"),
    ],
)
def test_a_bad_table_is_refused_whole(load_table, text, words):
    before = tables.rows_of("cost-centres")
    with pytest.raises(CommandError, match=words):
        load_table(text)
    assert tables.rows_of("cost-centres") == before


def test_a_change_is_audited_and_overwrites_nobody(company):
    opened = Table.objects.get().digest
    cost_centres(OPS="cfo")
    details = str(AuditEntry.objects.get(action="table.updated").details)
    assert "clerk@example.com" in details and "cfo@example.com" in details and "ENG" not in details
    with pytest.raises(Refusal, match="Someone has changed"):
        tables.store("cost-centres", ["code", "owner"], [(2, ["A", ""])], actor_id=None, based_on=opened)
    with pytest.raises(Refusal, match="used by Supplier invoice"):
        tables.delete("cost-centres", actor_id=None)
