"""Upstream's schemas and test workflows, read from the folder that OPENWOP_CORPUS_DIR names."""

import json
import os
from functools import cache
from pathlib import Path

import pytest
from jsonschema_rs import Draft202012Validator, Registry

FOLDER = Path(os.environ["OPENWOP_CORPUS_DIR"]) if os.environ.get("OPENWOP_CORPUS_DIR") else None
BASE = "https://openwop.dev/spec/v2/"
ABSENT = "OPENWOP_CORPUS_DIR does not name upstream's schemas"
needs_corpus = pytest.mark.skipif(not FOLDER, reason=ABSENT)
unchecked = set()  # the schemas that the running test had to do without, for which conftest.py reports it as skipped


@cache
def _schemas():
    return {path.name: json.loads(path.read_text()) for path in (FOLDER / "schemas" / "v2").glob("*.json")}


@cache
def _registry():
    return Registry([(BASE + file, schema) for file, schema in _schemas().items()], retriever=_refuse)


def _refuse(uri):
    raise LookupError(f"{uri} is not among upstream's schemas")


@cache
def _validator(name, pointer):
    """The one in Rust, since nearly every reply in the suite comes through here."""
    schema = {"$ref": f"{BASE}{name}.schema.json{pointer}"}
    return Draft202012Validator(schema, registry=_registry(), retriever=_refuse)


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
