"""What people call the things that the log names by ref or by id."""

from collections.abc import Collection
from functools import cached_property

from django.utils.translation import gettext as _

from identity import directory
from identity.audit.addresses import Addresses
from identity.models import ApiKey, AuditEntry, Group, Role
from inbox import readable
from openwop_host.runs import catalogue, rows
from openwop_host.runs.models import Request, Run


class Names(dict[str, str]):
    """By ref, as they are called today. What has been deleted goes by its key, and any other text stays as it is."""

    def __init__(self, since: int = 0) -> None:
        """`since` is the id of the oldest entry that will be asked about."""
        self._since = since

    @cached_property
    def _addresses(self) -> Addresses:
        return Addresses(AuditEntry.objects.filter(id__gte=self._since))

    def in_entry(self, entry_id: int, ref: str) -> str:
        """An address means whoever had it when that entry was written."""
        is_address = ref.startswith("user:") and "@" in ref
        return self[f"user:{self._addresses.today(ref.removeprefix('user:'), entry_id)}" if is_address else ref]

    def __missing__(self, ref: str) -> str:
        self[ref] = readable.unmasked(_name(ref))
        return self[ref]


def _name(ref: str) -> str:
    kind, _colon, key = ref.partition(":")
    match kind if "\0" not in ref else "":
        case "user" | "service":
            person = directory.bind("user", ref)
            return directory.members([person.id])[person.id].label if person else key
        case "group" | "role":
            model = Group if kind == "group" else Role
            return model.objects.filter(key=key).values_list("label", flat=True).first() or key
        case "workflow":
            stored = catalogue.current(key)
            return stored.workflow.document.get("name", key) if stored else key
        case "key":
            found = ApiKey.objects.filter(pk=key).first() if key.isdecimal() and len(key) < 10 else None
            return (found.label or str(found)) if found else key
        case "installation":
            return _("the whole installation")
        case "table" | "provider" | "scim" | "webhook" | "job":
            return key
    return ref


def requests_of(targets: Collection[str]) -> dict[str, Request]:
    """For those that are gates or runs, the request that each belongs to."""
    parts = (target.partition(":") for target in targets)
    # A gate's id begins with its run's.
    run_ids = {f"{kind}:{key}": key.partition("-")[0] for kind, _colon, key in parts if kind in ("gate", "run")}
    runs = Run.objects.filter(pk__in=run_ids.values()).values_list("pk", "origin", "root_id")
    ids = {key: rows.load_origin(origin).request or root_id for key, origin, root_id in runs}
    found = Request.objects.in_bulk(ids.values())
    return {target: found[ids[key]] for target, key in run_ids.items() if ids.get(key) in found}
