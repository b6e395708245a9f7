"""Turns the action's inputs into `openwop-gate ask`, and its result into the step's outputs."""

import json
import os
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryFile

from openwop_inbox_client.command import main

SINGLE = ("title", "workflow", "approvals", "data", "requested-by", "decide-within", "valid-for")
LISTS = {"groups": "group", "roles": "role", "users": "user", "inputs": "input", "files": "file"}


def arguments(inputs: dict[str, str]) -> list[str]:
    if inputs["redeem"].lower() not in ("true", "false"):
        sys.exit("redeem must be true or false.")
    if inputs["workflow"]:  # it has its own deadline
        inputs = inputs | {"decide-within": ""}
    words = [f"--{name}={inputs[name]}" for name in SINGLE if inputs[name]]
    for name, option in LISTS.items():
        words += [f"--{option}={line.strip()}" for line in inputs[name].splitlines() if line.strip()]
    # The same for every attempt of a run, which therefore finds its request again, and different for any other run.
    run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
    words += [f"--description={inputs['description']}\n\n{run}", f"--scope={run}/{os.environ['GITHUB_JOB']}"]
    return ["ask", "--json", *words, *(["--redeem"] if inputs["redeem"].lower() == "true" else [])]


with TemporaryFile("w+", encoding="utf-8") as printed:
    with redirect_stdout(printed):
        code = main(arguments(defaultdict(str, json.loads(os.environ["GATE_INPUTS"]))))
    printed.seek(0)
    result = json.load(printed)
request = result.get("request", {})
outputs = {"result": result["result"], "url": request.get("url", ""), "receipt": "" if code else request["receipt"]}
with Path(os.environ["GITHUB_OUTPUT"]).open("a") as file:
    file.writelines(f"{name}={value}\n" for name, value in outputs.items())
sys.exit(code)
