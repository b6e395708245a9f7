import json
from urllib.request import urlopen

import pytest

from openwop_host.engine.errors import Refusal
from tests.client import refusal
from tests.fan_out.workflows import ITEM, children_of, narrow, parent


def agents(api):
    return api.service.get("/.well-known/openwop").json()["agents"]


def test_a1_fan_out_is_advertised_from_settings_and_only_with_dispatch(api, settings):
    assert agents(api)["dispatch"] is True
    assert agents(api)["fanOut"] == {
        "joinModes": ["wait-all", "quorum", "first", "race"],
        "onChildFailureModes": ["collect", "fail-fast", "absorb"],
        "maxFanOut": 1000,
        "perItemInput": True,
    }
    narrow(settings, join_modes=())
    assert "fanOut" not in agents(api)


def test_a1_a_server_starts_under_settings_that_its_built_in_batch_does_not_meet(site):
    site.env |= {"INBOX_JOIN_MODES": "Race, first", "INBOX_MAX_FAN_OUT": "4", "INBOX_PER_ITEM_INPUT": "false"}
    site.start()
    with urlopen(f"{site.url}/.well-known/openwop") as reply:
        facet = json.load(reply)["agents"]["fanOut"]
    assert (facet["joinModes"], facet["maxFanOut"], facet["perItemInput"]) == (["first", "race"], 4, False)


@pytest.mark.parametrize(
    ("narrowed", "capability"),
    [
        ({"join_modes": ()}, "agents.fanOut"),
        ({"failure_modes": ()}, "agents.fanOut"),
        ({"join_modes": ("race",)}, "agents.fanOut.joinModes"),
        ({"failure_modes": ("absorb",)}, "agents.fanOut.onChildFailureModes"),
        ({"per_item_input": False}, "agents.fanOut.perItemInput"),
    ],
)
def test_a2_what_is_not_admitted_is_refused_at_load_and_at_create(api, settings, narrowed, capability):
    parent()
    narrow(settings, **narrowed)
    for workflow_id in ("parent", "approval-batch"):
        refused = api.service.create(workflow_id, items=[ITEM])
        assert (refusal(refused)[:2], refused.json()["details"]["requiredCapability"]) == (
            (400, "validation_error"),
            capability,
        )
    assert api.service.get("/runs").json()["runs"] == []
    with pytest.raises(Refusal) as at_load:
        parent()
    assert at_load.value.details["requiredCapability"] == capability


@pytest.mark.parametrize(("max_concurrency", "max_fan_out"), [(2, 1000), (50, 2)])
def test_a3_the_window_slides_and_no_child_is_dropped(api, settings, max_concurrency, max_fan_out):
    narrow(settings, max_fan_out=max_fan_out)
    parent(f"{{fanOutPolicy: parallel, maxConcurrency: {max_concurrency}}}")
    run_id = api.service.start("parent", items=[ITEM | {"title": str(number)} for number in range(5)])
    seen = []
    while inbox := api.clerk.inbox():
        seen.append("".join(item["title"] for item in inbox))
        assert api.service.status(run_id) == "running"
        api.clerk.vote(inbox[-1]["runId"])
    assert seen == ["01", "02", "03", "04", "0"]
    [fanned_out] = api.service.payloads(run_id, "dispatch.fanned-out")
    assert (fanned_out["childCount"], fanned_out["maxConcurrency"]) == (5, 2)


def test_a4_each_child_gets_its_own_input_over_the_mapped_ones(api):
    shared = "{name: about, type: string, defaultValue: shared}"
    parent("{fanOutPolicy: parallel, inputMapping: {description: about}}", variables=shared)
    run_id = api.service.start("parent", items=[ITEM, ITEM | {"description": "own"}])
    inputs = [api.service.run(child)["inputs"] for child in children_of(api.service, run_id)]
    assert [given["description"] for given in inputs] == ["shared", "own"]
