"""What a gate shows, and what may be done there."""

from typing import Any

import msgspec

from openwop_host.engine.values import ABSENT, Json


class GateSettings(msgspec.Struct, rename="camel", omit_defaults=True):
    """In their shown form. A gate's row stores only those for which the protocol's closed payload has no room."""

    title: str | None = None
    description: str | None = None
    artifact_id: str | None = None
    artifact_type: str | None = None
    artifact_data: Any = ABSENT  # as it was first shown
    amount: Json | None = None
    attachments: list[Any] = []  # ids, until the driver replaces each with its file's name and digest
    questions: list[Json] = []
    actions: list[str] = []
    editable_fields: list[str] | None = None
    rejection_policy: str = "single-veto"
    escalate_after_ms: int = 0
    loopback: Json | None = None
