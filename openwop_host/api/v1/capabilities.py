"""The discovery document of major 1, computed from that of major 2."""

from openwop_host.api.base import VERSIONS
from openwop_host.api.idempotency import KEPT_MS
from openwop_host.engine.values import Json

_SHARED = ("protocolVersions", "preferredVersion", "implementation", "engineVersion")
# To list a fixture is to promise its scenario. One votes three times with one key, the other reads a token from the
# snapshot, and we allow neither.
_UNLISTED = ("conformance-interrupt-quorum", "conformance-interrupt-external-event")
_MATURITY = ("status", "since", "until", "witness")


def _facets(family: Json, *without: str) -> Json:
    return {name: value for name, value in family.items() if name not in (*_MATURITY, *without)}


def translate(found: Json) -> Json:
    ref_kinds = [kind for kind in found["interrupt"]["refKinds"] if kind != "principal"]  # no kind of ref at major 1
    document = {
        "protocolVersion": VERSIONS[1],
        **{name: found[name] for name in _SHARED},
        "fixtures": [name for name in found["fixtures"] if name not in _UNLISTED],
        "supportedEnvelopes": ["clarification.request"],  # how major 1 says that a host has interrupts
        "schemaVersions": {},
        "limits": _facets(found["limits"], "maxStreamAgeSec") | {"schemaRounds": 0, "envelopesPerTurn": 0},
        "runs": {"pauseResume": {"supported": True, "drainPolicies": ["immediate", "drain-current-node"]}},
        "idempotency": {"supported": True, "layer1RetentionSeconds": KEPT_MS // 1000, **_facets(found["idempotency"])},
        "interrupt": {"approverRouting": {"supported": True, "refKinds": ref_kinds, "audience": True}},
        "replay": {"supported": True, "modes": found["replay"]["modes"], "sideEffectSuppression": "recorded-outcome"},
        "subWorkflow": _facets(found["subWorkflow"]),
        "agents": {"supported": True, **_facets(found["agents"], "fanOut")},
        "dispatch": _dispatch(found["agents"].get("fanOut")),
        "auth": _auth(found["auth"], found["auditLogIntegrity"]),
    }
    for name in ("webhooks", "authorization"):
        if name in found:
            document[name] = {"supported": True, **_facets(found[name], "retryPolicy", "deadLetter")}
    return document


def _dispatch(fan_out: Json | None) -> Json:
    return {
        "supported": True,
        "models": ["child-run"],
        "fanOutSupported": bool(fan_out),
        "fanOutPolicies": ["sequential", "reject", *(["parallel"] if fan_out else [])],
        **(fan_out or {}),
    }


def _auth(auth: Json, audit: Json) -> Json:
    profiles = [f"openwop-auth-{lane['lane']}" for lane in auth["lanes"] if lane["lane"] in ("saml", "scim")]
    linking = {"subjectLinking": True, "subjectLinkKey": auth["subjectLinkKey"]} if "subjectLinkKey" in auth else {}
    return {
        "profiles": [*profiles, "openwop-audit-log-integrity"],
        "auditLogIntegrity": {"hashChain": True, **_facets(audit)},
        **linking,
    }
