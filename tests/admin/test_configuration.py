import io
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from identity import actions, directory, grants
from identity.models import Account, AuditEntry, Group, Role
from inbox import yaml_text
from openwop_host.engine.parsing import parse_yaml
from openwop_host.policies import tables
from openwop_host.runs import catalogue
from tests.client import Api, load

FILE = """
roles: {cfo: {name: CFO, members: [controller@example.com]}}
groups: {legal: {name: Legal, roles: [cfo], members: [Analyst@example.com]}}
services: {deploy: {name: Deploy, standingRequesters: [clerk@example.com], mustNameRequester: true}}
tables: {centres: {columns: [code, owner], rows: [[100, "group:legal"], ["007", clerk@example.com]]}}
policies:
  - policy: purchase
    name: Purchase
    fields: {centre: {type: choice, table: centres}}
    steps: [{name: Owner, by: {field: centre, column: owner}}]
workflows:
  - id: release
    variables: [{name: token, type: string, sensitive: true, defaultValue: hush-one}]
    nodes:
      - {id: gate, typeId: core.approvalGate, config: {approverGroupRefs: [legal]}}
      - {id: go, typeId: core.openwop.http.fetch,
         config: {url: "https://example.com/", headers: {Authorization: Bearer hush-two, X-Key: "{{secrets.KEY}}"}}}
access: {release: {startableBy: [clerk@example.com]}, approval-batch: {switchedOff: true}}
"""


def run(*words):
    out = io.StringIO()
    call_command(*words, stdout=out, stderr=out, no_color=True)
    return out.getvalue()


@pytest.fixture
def apply(cast, tmp_path):
    def apply(text, *options, name="company.yaml"):
        (tmp_path / name).write_text(text)
        return run("apply", tmp_path / name, *options)

    return apply


def test_a_file_is_tried_then_applied_once(cast, apply):
    entries = AuditEntry.objects.count()
    planned = apply(FILE, "--dry-run")
    assert (AuditEntry.objects.count(), catalogue.current("release")) == (entries, None)
    done = apply(FILE)
    assert planned == f"{done}That was a dry run, so nothing was changed.\n"
    assert "group:legal: member added user:analyst@example.com" in done
    assert directory.holds_role(cast.analyst.pk, "cfo")
    assert directory.requester_policy(Account.objects.get(service_name="deploy").pk) == (True, [cast.clerk.pk])
    assert tables.rows_of("centres") == [["100", "group:legal"], ["007", "clerk@example.com"]]
    assert catalogue.current("purchase").workflow.policy
    assert catalogue.current("approval-batch").switched_off
    assert apply(FILE) == "No changes.\n"


@pytest.mark.parametrize("options", [[], ["--members"], ["--json"]])
def test_an_export_holds_no_secret_and_applies_as_no_change(cast, apply, options):
    apply(FILE)
    load((Path(__file__).parents[2] / "examples" / "invoice-line.yaml").read_text())
    secret = Api(cast.service, "approvals:respond").secret
    text = run("export", *options)
    assert not any(word in text for word in ("hush", secret[:12]))
    assert ("analyst@example.com" in text) == ("--members" in options)
    assert "{{secrets.KEY}}" in text
    said = apply(text, "--prune", name="company.json" if "--json" in options else "company.yaml")
    assert said.splitlines()[0] == "No changes."
    assert catalogue.current("release").workflow.defaults == {"token": "hush-one"}


def test_a_mask_with_nothing_behind_it_is_refused(apply):
    with pytest.raises(CommandError, match=r"workflows\[0\]: the default of token is masked"):
        apply(FILE.replace("hush-one", '"[redacted]"'))


def test_only_prune_removes_and_only_in_the_sections_of_the_file(cast, apply, api, ask):
    apply(FILE)
    api.service.post("/runs", {"workflowId": "release"})
    bare = "groups: {finance: {}}\nworkflows: []\npolicies: []\ntables: {}"
    assert apply(bare) == "No changes.\n"
    said = apply(bare, "--prune")
    assert "Requests that this leaves stuck, now or at a later step: 1" in said
    assert [group.key for group in Group.objects.all()] == ["finance"]
    assert grants.direct_holders(cast.finance).count() == 4
    assert (catalogue.current("purchase"), tables.rows_of("centres")) == (None, [])
    assert catalogue.current("release").switched_off
    assert Role.objects.filter(key="cfo").exists()
    apply("services: {billing: {}}\nroles: {}", "--prune")
    assert not Account.objects.get(service_name="deploy").is_active
    assert {role.key for role in Role.objects.all()} == {"admin", "approver", "auditor"}


def test_a_column_and_the_step_that_used_it_go_together(apply):
    apply(FILE)
    without = FILE.replace("{field: centre, column: owner}", '"group:legal"').replace("code, owner", "code, note")
    assert "table:centres: updated" in apply(without)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (FILE.replace("roles: [cfo]", "roles: [cf0]"), "groups.legal: There is no role cf0"),
        (FILE.replace("core.approvalGate", "core.gate"), r"workflows\[0\].nodes\[0\].typeId"),
        (FILE.replace("tables:", "tabels:"), "tabels"),
        (FILE.replace("{cfo:", "{admin: {members: []}, cfo:"), "no active admin"),
        ("", "object"),
    ],
    ids=["role", "workflow", "section", "last admin", "empty"],
)
def test_a_fault_anywhere_changes_nothing(apply, wrong, cause):
    entries = AuditEntry.objects.count()
    with pytest.raises(CommandError, match=cause):
        apply(wrong)
    assert AuditEntry.objects.count() == entries


def test_a_deactivated_service_is_not_brought_back(cast, apply):
    actions.deactivate(actor=None, accounts=[cast.service])
    assert "stays so" in apply("services: {billing: {name: Billing}}")
    assert not Account.objects.get(pk=cast.service.pk).is_active


TEXT = st.sampled_from(["1e5", "007", "NULL", "", "~", "a: b", " x", "1.50"]) | st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.sampled_from([1.5, 1e20]) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(VALUES)
def test_any_value_survives_being_written_as_yaml(value):
    assert parse_yaml(yaml_text.write({"value": value}).encode()) == {"value": value}
