"""Making a request, or finding the one that an earlier try made."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypedDict, Unpack
from urllib.parse import quote

import msgspec

from openwop_inbox_client import operations, receipts, values
from openwop_inbox_client.errors import ApiError, InboxError
from openwop_inbox_client.models import Request
from openwop_inbox_client.operations import PLAIN, QUESTION
from openwop_inbox_client.receipts import File
from openwop_inbox_client.transport import Flow, Session, call
from openwop_inbox_client.values import Json

REFUSAL_STANDS = timedelta(days=1)
_MAX_FILE_BYTES = 20 * 2**20


class Options(TypedDict, total=False):
    """Who is asked, and how. Times are in seconds."""

    groups: Sequence[str]
    roles: Sequence[str]
    users: Sequence[str]
    approvals: int
    workflow: str
    title_format: str
    description: str
    requested_by: str
    decide_within: float
    valid_for: float
    editable: bool | Sequence[str]
    amount_field: str
    currency: str
    inputs: Mapping[str, Any]


@dataclass
class _Upload:
    name: str
    content: bytes
    sha256: str


@dataclass
class _Workflow:
    types: dict[str, str]  # of its inputs
    is_policy: bool = False


def ask(
    session: Session,
    title: str | None = None,
    *,
    data: Any = None,
    files: Iterable[File] | Mapping[str, File] = (),
    reference: str | None = None,
    scope: str = "ask",
    schema: Json | None = None,
    takes_questions: bool = False,
    **options: Unpack[Options],
) -> Flow[Request]:
    """Ask for an approval, and return at once. Asking the same again gives the same request.

    With a `reference` that holds for good. Without one it holds within `scope`, until the approval is used or has
    expired, or a refusal is a day old. `files` are paths, or paths by the input that takes each.
    """
    check_options(options)
    workflow_id = options.get("workflow") or PLAIN
    inputs = _routing(options)
    if workflow_id == PLAIN:
        inputs |= _plain_inputs(title, data, schema, takes_questions, options) | dict(options.get("inputs", {}))
        takes_one = set[str]()
    else:
        workflow = yield from _workflow(session, workflow_id)
        inputs = _own_inputs(workflow, title, data, inputs, options)
        takes_one = {name for name, kind in workflow.types.items() if kind != "array"}
    listed = [files] if isinstance(files, str | Path) else files
    placed = listed.items() if isinstance(listed, Mapping) else (("attachments", path) for path in listed)
    uploads = [(name, _read(Path(path))) for name, path in placed]
    return (yield from _create(session, workflow_id, inputs, uploads, takes_one, reference, scope))


def ask_question(session: Session, question: str, *, scope: str = "ask", **options: Unpack[Options]) -> Flow[Request]:
    """Ask for an answer in words. Once the request is no longer pending, `answer_to` gives it."""
    check_options(options)
    inputs = _routing(options) | {"title": question[:200], "questions": [{"id": "answer", "question": question}]}
    inputs |= {"description": options["description"]} if options.get("description") else {}
    return (yield from _create(session, QUESTION, inputs, [], set(), None, scope))


def title_format(parts: Iterable[tuple[str, str]]) -> Options:
    """From runs of text, each followed by the path of a value in the data, or by nothing."""
    listed = [(text.replace("{", "{{").replace("}", "}}"), f"{{{path}}}" if path else "") for text, path in parts]
    whole = "".join(text + place for text, place in listed)
    return {"title_format": whole[:2_000]} if any(place for _, place in listed) else {}


def check_options(options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)}; the options are {', '.join(Options.__annotations__)}")


def _routing(options: Options) -> Json:
    def listed(refs: Sequence[str] | None) -> list[str] | None:
        return [refs] if isinstance(refs, str) else list(refs) if refs else None

    def in_ms(seconds: float | None) -> int | None:
        return None if seconds is None else round(seconds * 1000)

    inputs = {
        "approverGroupRefs": listed(options.get("groups")),
        "approverRoleRefs": listed(options.get("roles")),
        "approversList": listed(options.get("users")),
        "requiredApprovals": options.get("approvals"),
        "requestedBy": options.get("requested_by"),
        "timeoutMs": in_ms(options.get("decide_within")),
        "validForMs": in_ms(options.get("valid_for")),
    }
    return _present(inputs)


def _plain_inputs(title: str | None, data: Any, schema: Json | None, takes_questions: bool, options: Options) -> Json:
    editable = options.get("editable", False) if data else False
    fields = [editable] if isinstance(editable, str) else editable
    # A question is offered only where somebody will answer it.
    offered = {"edit-accept": editable, "ask": takes_questions or options.get("requested_by")}
    inputs = {
        "title": title,
        "titleFormat": options.get("title_format") if editable else None,
        "description": options.get("description"),
        "artifactData": data,
        "artifactSchema": schema if editable else None,
        "editableFields": None if isinstance(fields, bool) else list(fields),
        "amountField": options.get("amount_field"),
        "amount": {"currency": options["currency"]} if options.get("currency") else None,
        "actions": ["accept", "reject", *(action for action, is_offered in offered.items() if is_offered)],
    }
    return _present(inputs)


def _own_inputs(workflow: _Workflow, title: str | None, data: Any, routing: Json, options: Options) -> Json:
    """A workflow or a policy has its own wording and rules, and takes only the inputs that it declares."""
    given = routing | dict(options.get("inputs", {}))
    if workflow.is_policy and isinstance(data, Mapping):  # its fields are its data
        # The data may be a model's, which must not name the requester or replace what the operator fixed.
        if stray := [name for name in data if name in (*given, "requestedBy", "reference")]:
            raise InboxError(f"The data cannot set {stray[0]}.")
        return dict(data) | given
    wording = {} if workflow.is_policy else {"title": title, "description": options.get("description")}
    declared = {name: text for name, text in wording.items() if name in workflow.types}
    return _present(declared | {"artifactData": data}) | given


def typed_inputs(session: Session, workflow_id: str, texts: Mapping[str, str]) -> Flow[Json]:
    """Inputs as they are typed on a command line: JSON, unless the workflow takes text there."""
    types, inputs = (yield from _workflow(session, workflow_id)).types, dict[str, Any]()
    for name, text in texts.items():
        try:
            inputs[name] = text if types.get(name, "string") == "string" else values.decode_as_written(text)
        except msgspec.DecodeError:
            raise InboxError(f"The input {name} is of type {types[name]}, so write it as JSON.") from None
    return inputs


def _workflow(session: Session, workflow_id: str) -> Flow[_Workflow]:
    try:
        document = yield from call(session, "GET", f"/workflows/{quote(workflow_id, safe='')}")
    except ApiError as error:
        if error.code == "not_found":
            raise InboxError(f"There is no workflow {workflow_id} that this key may use.") from None
        raise
    types = {variable["name"]: variable["type"] for variable in document["variables"]}
    return _Workflow(types, "policy" in document["metadata"].get("customProperties", {}))


def _present(inputs: Json) -> Json:
    return {name: value for name, value in inputs.items() if value is not None}


def _read(path: Path) -> _Upload:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InboxError(f"{path} is over 20 MiB. Put its SHA-256 in the data instead.")
    if not (content := path.read_bytes()):
        raise InboxError(f"{path} is empty, so approvers would have nothing to read.")
    return _Upload(path.name, content, hashlib.sha256(content).hexdigest())


def _create(
    session: Session,
    workflow_id: str,
    inputs: Json,
    uploads: list[tuple[str, _Upload]],
    takes_one: set[str],
    reference: str | None,
    scope: str,
) -> Flow[Request]:
    """It always asks, even where it has found the request: only the server can say that the inputs are the same."""
    if reference is None:
        content = [inputs, [(name, upload.name, upload.sha256) for name, upload in uploads]]
        reference = yield from _unspent_reference(session, workflow_id, f"{scope[:140]}:{values.fingerprint(content)}")
    for is_last_try in (not uploads, True):  # a twin may ask between our looking and our asking, with its own uploads
        earlier = (yield from operations.find(session, reference, workflow=workflow_id)) if uploads else None
        ids: Json = {}
        stored = list(earlier.attachments) if earlier else []
        for name, upload in uploads:
            if same := next(
                (each for each in stored if (each.name, each.sha256) == (upload.name, upload.sha256)), None
            ):
                stored.remove(same)
                file_id = same.id
            else:
                query = {"filename": upload.name}
                file_id = (yield from call(session, "POST", "/api/attachments", upload.content, query=query))["id"]
            ids[name] = file_id if name in takes_one else [*ids.get(name, ()), file_id]
        body = {"workflowId": workflow_id, "inputs": inputs | ids | {"reference": reference}}
        try:
            return operations.as_request((yield from call(session, "POST", "/api/requests", body)))
        except ApiError as error:
            if error.reason != "reference_in_use" or is_last_try or earlier:
                raise
    raise AssertionError


def _unspent_reference(session: Session, workflow_id: str, name: str) -> Flow[str]:
    """Equal requests are numbered from 1. The last is found by doubling and halving, since there may be thousands."""
    last, exists, missing = None, 0, 0
    while missing - exists != 1:
        number = (exists + missing) // 2 if missing else max(1, exists * 2)
        if found := (yield from operations.find(session, f"{name}:{number}", workflow=workflow_id)):
            last, exists = found, number
        else:
            missing = number
    return f"{name}:{exists if last and not _is_spent(last) else missing}"


def _is_spent(request: Request) -> bool:
    if request.revoked:
        return datetime.now(UTC) - request.revoked.at > REFUSAL_STANDS
    if request.decided_at and request.outcome in ("rejected", "changes_requested"):
        return datetime.now(UTC) - request.decided_at > REFUSAL_STANDS
    if request.receipt and not request.redeemed:
        return receipts.has_expired(receipts.unverified_claims(request.receipt))
    return not request.is_pending
