"""The shape of a workflow definition, and the boilerplate that an author may leave out of it."""

from itertools import pairwise
from typing import Any

from openwop_host.engine import limits
from openwop_host.engine.schemas import (
    ANY,
    BOOLEAN,
    DURATION,
    ID,
    NAME,
    NUMBER,
    OBJECT,
    STRING,
    Schema,
    array,
    closed,
    integer,
    mapping,
    one_of,
    tagged,
)
from openwop_host.engine.values import Json, dumps, is_number

RULES = ("all_success", "any_success", "all_complete", "none_failed", "any_failed")
PORT_SHAPES = {
    "static": closed("value", type=ANY, value=ANY),
    "variable": closed("variableName", type=ANY, variableName=NAME, optional=BOOLEAN),
    "connection": closed("nodeId", "outputKey", type=ANY, nodeId=ID, outputKey=NAME, optional=BOOLEAN),
    "expression": closed("expression", type=ANY, expression={"type": "string", "minLength": 1, "maxLength": 10_000}),
}
_PORT = tagged("type", PORT_SHAPES)
_POSITION = closed("x", "y", x=NUMBER, y=NUMBER)
_NODE = closed(
    "id",
    "typeId",
    id=ID,
    typeId=NAME,
    name=NAME,
    position=_POSITION,
    config=OBJECT,
    inputs=mapping(_PORT),
    settings=closed(),  # we read none, so anything here is a setting in the wrong place
    disabled=BOOLEAN,
    artifactType=NAME,
    outputSensitivity=mapping(BOOLEAN),
    outputRole=one_of("primary", "secondary"),
    irreversibleEffect=BOOLEAN,
    agent={"type": "object", "properties": {"agentId": ID | {"minLength": 3}}},
    **dict.fromkeys(["notes", "groupId", "cardType"], STRING),
)
_EDGE = closed(
    "sourceNodeId",
    "targetNodeId",
    id=NAME,
    sourceNodeId=ID,
    targetNodeId=ID,
    sourceOutput=NAME,
    targetInput=NAME,
    label=STRING,
    triggerRule=one_of(*RULES),
    condition=closed(
        "type",
        type=one_of("expression", "equals", "notEquals", "contains", "regex", "truthy", "falsy"),
        left=NAME,
        right=ANY,
        expression=PORT_SHAPES["expression"]["properties"]["expression"],
    ),
    loopback=closed(
        "on",
        "maxIterations",
        on=one_of("refine"),
        maxIterations=integer(1, limits.LOOP_ITERATIONS),
        onExhausted=one_of("withdraw", "fail"),
        historyInput=NAME,
    ),
)
_VARIABLE = closed(
    "name",
    "type",
    name=NAME,
    type=one_of("string", "number", "boolean", "object", "array"),
    description=STRING,
    required=BOOLEAN,
    defaultValue=ANY,
    sensitive=BOOLEAN,
    format=NAME,
)
_TRIGGER = closed(
    "id", "type", id=NAME, type=one_of("manual"), name=STRING, description=STRING, config=OBJECT, enabled=BOOLEAN
)
# The protocol has no place for these but `metadata.customProperties`. An author may write them at the top.
_OWN_SETTINGS = {
    "startable": BOOLEAN,
    "startableBy": array(NAME, at_most=limits.REFS),
    "owners": array(NAME, at_most=limits.REFS),
    "validForMs": integer(1_000, limits.VALIDITY_MS),
}
_METADATA = closed(
    tags=array(NAME, at_most=100),
    customProperties={"type": "object", "properties": _OWN_SETTINGS},
    complianceClass=one_of("public", "pii", "phi", "pci", "regulated"),
    requiresCapability=ANY,
    **dict.fromkeys(["createdBy", "createdAt", "updatedBy", "updatedAt", "category", "author", "codeVersion"], STRING),
    **dict.fromkeys(["customizedAt", "customizedBy", "forkedFrom", "clonedFrom", "clonedAt"], STRING),
)
_GROUP = closed(
    "id",
    "name",
    "nodeIds",
    "position",
    "size",
    id=NAME,
    name=NAME,
    color=STRING,
    collapsed=BOOLEAN,
    nodeIds=array(ID),
    position=_POSITION,
    size=closed("width", "height", width=NUMBER, height=NUMBER),
)
SCHEMA = Schema(
    closed(
        "id",
        "nodes",
        id={"type": "string", "pattern": "^[a-z][a-z0-9_-]{0,127}$"},
        name=NAME,
        version=NAME,
        nodes=array(_NODE, 1, limits.NODES),
        edges=array(_EDGE, at_most=limits.EDGES),
        variables=array(_VARIABLE),
        triggers=array(_TRIGGER),
        metadata=_METADATA,
        settings=closed(
            timeout=DURATION,
            maxRetries=integer(0, 20),
            logLevel=one_of("debug", "info", "warn", "error"),
            maxLoopbackIterations=integer(1, 1_000_000),
        ),
        **_OWN_SETTINGS,
        groups=array(_GROUP),
        configurableSchema=OBJECT,
        isActive=BOOLEAN,
        status=one_of("active", "inactive", "draft", "archived"),
        slug={"type": "string", "pattern": "^[a-z0-9][a-z0-9_-]*$"},
        **dict.fromkeys(["description", "type", "scopeId", "createdAt", "updatedAt"], STRING),
    )
)


def complete(written: Any) -> Json:
    """Check a definition's shape and fill in what the protocol requires. A complete one comes back unchanged."""
    document = _spelt_out(written) if isinstance(written, dict) else written
    SCHEMA.check(document)
    nodes = [
        _with(node, name=node["id"], position={"x": 240 * index, "y": 0}, config={}, inputs={})
        for index, node in enumerate(document["nodes"])
    ]
    # Without edges the steps run in order. Starting them all at once would let each run past the gates.
    chain = [{"sourceNodeId": first["id"], "targetNodeId": second["id"]} for first, second in pairwise(nodes)]
    edges = [_with(edge, id=f"edge-{index + 1}") for index, edge in enumerate(document.get("edges", chain))]
    document = _with(
        document | {"nodes": nodes, "edges": edges},
        name=document["id"],
        version="1",
        triggers=[{"id": "manual", "type": "manual"}],
        variables=[],
        metadata={},
        settings={},
    )
    metadata = {key: value for key, value in document["metadata"].items() if key != "requiresCapability"}
    if own := {name: document.pop(name) for name in _OWN_SETTINGS if name in document}:
        metadata["customProperties"] = metadata.get("customProperties", {}) | own
    return document | {"metadata": metadata}


def _with(given: Json, **defaults: Any) -> Json:
    return given | {key: value for key, value in defaults.items() if key not in given}


def _spelt_out(written: Json) -> Json:
    document = dict(written)
    if is_number(document.get("version")):
        document["version"] = dumps(document["version"])
    if isinstance(document.get("nodes"), list):
        document["nodes"] = [
            node | {"inputs": {name: _port(port) for name, port in node["inputs"].items()}}
            if isinstance(node, dict) and isinstance(node.get("inputs"), dict)
            else node
            for node in document["nodes"]
        ]
    return document


def _port(written: Any) -> Any:
    if isinstance(written, str):
        return {"type": "expression", "expression": written}
    if isinstance(written, dict) and "type" not in written:
        for kind, shape in PORT_SHAPES.items():
            if shape["required"][0] in written:
                return {"type": kind, **written}
    return written
