"""Upstream's schemas and test workflows, read from the folder that OPENWOP_CORPUS_DIR names."""

import json
import os
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

FOLDER = Path(os.environ["OPENWOP_CORPUS_DIR"]) if os.environ.get("OPENWOP_CORPUS_DIR") else None
BASE = "https://openwop.dev/spec/v2/"
ABSENT = "OPENWOP_CORPUS_DIR does not name upstream's schemas"
needs_corpus = pytest.mark.skipif(not FOLDER, reason=ABSENT)
unchecked = set()  # the schemas that the running test had to do without, for which conftest.py reports it as skipped


@cache
def _schemas():
    return {path.name: json.loads(path.read_text()) for path in (FOLDER / "schemas" / "v2").glob("*.json")}


@cache
def _validator(name, pointer):
    registry = Registry().with_resources((BASE + file, Resource.from_contents(s)) for file, s in _schemas().items())
    return Draft202012Validator({"$ref": f"{BASE}{name}.schema.json{pointer}"}, registry=registry)


def conforms(value, name, pointer=""):
    if FOLDER:
        _validator(name, pointer).validate(value)
    else:
        unchecked.add(name)


def event_conforms(event):
    conforms(event, "run-event")
    if FOLDER:
        index = _schemas()["run-event-payloads.schema.json"]["_typeIndex"]["properties"]
        conforms(event["payload"], "run-event-payloads", index[event["type"]]["$ref"])


def status_of(code):
    return _schemas()["error-envelope.schema.json"]["x-openwop-http-status"][code]


def fixture(name):
    return json.loads((FOLDER / "fixtures" / f"conformance-{name}.json").read_text())
