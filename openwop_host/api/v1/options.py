"""`configurable`, which is flat and open at major 1, and nested and closed at major 2."""

from typing import Any

from openwop_host.engine.values import Json

_RUN = ("recursionLimit", "runTimeoutMs", "maxLoopIterations", "escalationThreshold")
# These keep their section, so that they are refused as at major 2.
_AI = {"mockProvider": "mockProvider", "ai.provider": "provider", "ai.credentialRef": "credentialRef"}
_UNKNOWN = "v1"  # the member of `extensions` that keeps the keys which mean nothing to us


def nested(options: Any) -> Any:
    """Run options as major 2 takes them. What is malformed is left for its schema to refuse."""
    if not isinstance(options, dict) or not isinstance(options.get("configurable"), dict):
        return options
    written = dict(options["configurable"])
    if isinstance(written.get("extras"), dict):  # the official SDK nests these, and sends unset keys as null
        written = written.pop("extras") | written
    written = {name: value for name, value in written.items() if value is not None}
    sections = {
        "run": {name: written.pop(name) for name in _RUN if name in written},
        "ai": {inner: written.pop(name) for name, inner in _AI.items() if name in written},
        "extensions": {_UNKNOWN: written} if written else {},
    }
    return options | {"configurable": {"version": 1, **{name: held for name, held in sections.items() if held}}}


def flat(configurable: Json) -> Json:
    extensions = dict(configurable.get("extensions", {}))
    unknown = extensions.pop(_UNKNOWN, {})
    known = {name: value for name, value in unknown.items() if name not in _RUN} | configurable.get("run", {})
    return known | ({"extensions": extensions} if extensions else {})


def flat_field(text: str) -> str:
    """A refusal names a field as the client wrote it."""
    return text.replace("configurable.run.", "configurable.")
