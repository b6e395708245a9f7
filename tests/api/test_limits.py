"""Input past a limit is refused, in a process whose memory and processor time are capped."""

import http.client
import json
import resource
import sys

import pytest

from tests.api.test_graphs import graph
from tests.live import Site

ASK = '{"workflowId": "approval", "inputs": {"title": "t", "approverGroupRefs": ["finance"], %s}}'
BOMB = "x0: &x0 [1, 1]\n" + "".join(f"x{n + 1}: &x{n + 1} [*x{n}, *x{n}]\n" for n in range(60))


def nodes(count):
    return json.dumps({"nodes": [{"id": f"n{n}", "typeId": "core.noop"} for n in range(count)]})


CASES = {
    "size": ("/runs", " " * 9_000_000, "8388608 bytes"),
    "depth": ("/runs", "[" * 900_000, "64 levels"),
    "values": ("/runs", ASK % f'"artifactData": {{"a": [{"[]," * 2_500_000}0]}}', "1000000 values"),
    "digits": ("/runs", ASK % f'"timeoutMs": {"9" * 5_000_000}', "not valid JSON"),
    "unknown inputs": ("/runs", ASK % ",".join(f'"titl{n}": 1' for n in range(300_000)), "is not a variable"),
    "refs": ("/runs", ASK % f'"approversList": {json.dumps(["a"] * 900_000)}', "at most 100 items"),
    "children": ("/runs", json.dumps({"workflowId": "approval-batch", "inputs": {"items": [{}] * 400_000}}), "10000"),
    "nodes": ("/api/workflows/w", nodes(100_000), "at most 500 items"),
    "aliases": ("/api/workflows/y", BOMB, "aliases"),
    "YAML size": ("/api/workflows/y", "- a\n" * 1_000_000, "1048576 bytes"),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.staff()
        site.key = site.manage("create_key", "service:billing", "--scope=runs:create", "--scope=workflows:manage")
        site.start()
        resource.prlimit(site.process.pid, resource.RLIMIT_DATA, (700 * 2**20,) * 2)
        resource.prlimit(site.process.pid, resource.RLIMIT_CPU, (30, 30))  # for all the cases together
        yield site


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are set with prlimit")
@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused_with_that_limit(capped, case):
    path, body, said = CASES[case]
    headers = {
        "Authorization": f"Bearer {capped.key}",
        "Content-Type": f"application/{'yaml' if path[-1] == 'y' else 'json'}",
    }
    connection = http.client.HTTPConnection("127.0.0.1", capped.port)
    connection.request("POST" if path == "/runs" else "PUT", path, body, headers)
    response = connection.getresponse()
    assert response.status in (400, 413) and said in json.load(response)["message"]
    connection.close()


@pytest.mark.parametrize(
    ("growth", "reason"), [("[variables.x, variables.x]", "too_much_data"), ("[[[variables.x]]]", "value_too_large")]
)
def test_a_value_that_grows_in_a_loop_fails_its_node(api, growth, reason):
    grow = f"typeId: core.setVariable, config: {{name: x}}, inputs: {{value: '{growth}'}}"
    graph(
        {"a": grow, "b": ""}, "a b", "b a", more=f"variables: [{{name: x, type: array, defaultValue: [{'a' * 9_000}]}}]"
    )
    run = api.service.get(api.service.create("w").json()["statusUrl"]).json()
    assert run["error"]["details"]["reason"] == reason
