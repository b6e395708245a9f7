"""Checking an evidence pack, with no call to the server. The server's docs/audit.md has the format."""

import base64
import hashlib
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import msgspec
import rfc8785
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from openwop_inbox_client import values
from openwop_inbox_client.values import Json

FORMAT = "openwop-evidence-pack/1"
LARGEST_READ = 256 * 2**20  # of a member that is parsed; the others are only hashed, a piece at a time
_VOTES = ("vote.cast", "vote.carried")
_DAMAGED = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)  # the last is for a password
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, msgspec.DecodeError, RecursionError)


@dataclass
class Report:
    """A pack is good only if it has no `problems`."""

    problems: list[str] = field(default_factory=list)
    key: str = ""  # that signed it, as discovery spells it
    issuer: str = ""
    created_at: str = ""
    requests: int = 0
    deleted: int = 0  # of the requests, those whose content retention has taken
    entries: int = 0
    redacted: int = 0
    votes: int = 0
    files: int = 0


class _Bad(Exception):
    pass


def read_key(text: str) -> Ed25519PublicKey:
    """From discovery's `checkpointPublicKey`, or the same in PEM."""
    with suppress(ValueError, UnsupportedAlgorithm):
        der = base64.b64decode("".join(line for line in text.splitlines() if not line.startswith("-----")))
        if isinstance(key := serialization.load_der_public_key(der), Ed25519PublicKey):
            return key
    raise ValueError("it is not an Ed25519 public key")


def verify(pack: str | os.PathLike[str] | IO[bytes], keys: Sequence[Ed25519PublicKey] = ()) -> Report:
    """With no `keys` it takes the pack's own, and then the caller must see that `Report.key` is the server's."""
    report = Report()
    try:
        with ZipFile(pack) as archive:
            _Check(archive, list(keys), report).run()
    except _Bad as error:
        report.problems.append(str(error))
    except _DAMAGED as error:
        report.problems.append(f"It is not a whole zip file: {error}")
    except _MALFORMED as error:
        report.problems.append(f"It is not laid out as an evidence pack: {error!r}")
    return report


def _digest(value: Any) -> str:
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


class _Check:
    def __init__(self, archive: ZipFile, keys: list[Ed25519PublicKey], report: Report) -> None:
        self.archive, self.keys, self.report = archive, keys, report
        self.digests: dict[str, str] = {}
        self.good_roots: set[tuple[str, str]] = set()

    def run(self) -> None:
        manifest, report = self.signed_manifest(), self.report
        self.digests, report.issuer, report.created_at = manifest["files"], manifest["issuer"], manifest["createdAt"]
        report.problems += self.changed_members()
        if not report.problems:  # what follows reads only what was signed
            report.requests = len(manifest["requests"])
            report.files = sum(name.startswith("files/") for name in self.digests)
            for request_id in manifest["requests"]:
                report.problems += (f"Request {request_id}: {problem}" for problem in self.request(request_id))

    def read(self, name: str) -> bytes:
        try:
            size = self.archive.getinfo(name).file_size
        except KeyError:
            raise _Bad(f"{name} is missing.") from None
        if size > LARGEST_READ:
            raise _Bad(f"{name} is larger than {LARGEST_READ // 2**20} MiB.")
        with self.archive.open(name) as member:
            return member.read(size)

    def signer(self, signature: bytes, message: bytes) -> Ed25519PublicKey | None:
        for key in self.keys:
            with suppress(InvalidSignature):
                key.verify(signature, message)
                return key
        return None

    def signed_manifest(self) -> Json:
        content = self.read("manifest.json")
        self.keys = self.keys or [read_key(self.read("public-key.pem").decode())]
        if not (key := self.signer(self.read("manifest.sig"), content)):
            raise _Bad("manifest.json has been changed, or another key signed it.")
        der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        self.report.key, manifest = base64.b64encode(der).decode(), values.decode(content)
        if manifest["format"] != FORMAT:
            raise _Bad(f"Its format is {manifest['format']}, and this openwop-gate reads {FORMAT}.")
        return manifest

    def changed_members(self) -> Iterator[str]:
        members = [each for each in self.archive.infolist() if each.file_size or not each.filename.endswith("/")]
        counts = Counter(each.filename for each in members)
        # Programs differ in which of two members with one name they unpack.
        yield from (f"{name} is there more than once." for name, count in counts.items() if count > 1)
        yield from (f"{name} is missing." for name in self.digests if name not in counts)
        for member in members:
            if member.filename in self.digests:
                digest = hashlib.sha256()
                with suppress(*_DAMAGED), self.archive.open(member) as content:
                    while piece := content.read(2**20):
                        digest.update(piece)
                if digest.hexdigest() != self.digests[member.filename]:
                    yield f"{member.filename} has been changed."
            elif member.filename not in ("manifest.json", "manifest.sig"):
                yield f"{member.filename} has been added."

    def request(self, request_id: str) -> Iterator[str]:
        """The manifest shows that the server wrote this. The log shows that it was so at the time."""
        record, logged = values.decode(self.read(f"requests/{request_id}/record.json")), defaultdict(list)
        is_deleted = False  # only the log can excuse content that is not there
        if not record["matchedTheLog"]:
            yield "it did not match the log when the pack was made."
        for line in self.read(f"requests/{request_id}/entries.jsonl").splitlines():
            proof = values.decode(line)
            said = proof["redaction"]["statement"] if "redaction" in proof else proof["entry"]
            self.report.entries += 1
            self.report.redacted += "redaction" in proof
            if problem := self.fault_in(proof, said):
                yield f"entry {said['seq']} {problem}."
            elif said["action"] in _VOTES:
                logged[said["target"]].append(values.decode(proof.get("body", said)["details"]).get("vote"))
            elif (said["action"], said["target"]) == ("request.content_deleted", f"run:{request_id}"):
                is_deleted = True
        self.report.deleted += is_deleted
        for round_ in record["rounds"]:
            self.report.votes += len(round_["votes"])
            if round_["votes"] != logged.pop(f"gate:{round_['id']}", []):
                yield f"the votes at {round_['id']} are not those in the log."
            yield from () if is_deleted else self.content(round_)
        yield from (f"its record leaves out the votes at {target}." for target in logged)

    def fault_in(self, proof: Json, said: Json) -> str:
        if proof["entry"] is not None and _digest(proof["entry"]) != proof["hash"]:
            return "is not what was hashed"
        if ("body" in proof or "bodyDigest" in said) and _digest(proof.get("body")) != said.get("bodyDigest"):
            return "has a body that was not signed"
        if "redaction" in proof:
            signature = base64.b64decode(proof["redaction"]["signature"])
            if said["replaces"] != proof["hash"] or not self.signer(signature, rfc8785.dumps(said)):
                return "was replaced without the key"
        node, checkpoint = proof["hash"], proof.get("checkpoint")
        for step in proof.get("path", ()):
            node = hashlib.sha256(
                (step["left"] + node if "left" in step else node + step["right"]).encode()
            ).hexdigest()
        if not checkpoint or node != checkpoint["merkleRoot"]:
            return "is not in its checkpoint"
        if (node, checkpoint["signature"]) not in self.good_roots:
            if not self.signer(base64.b64decode(checkpoint["signature"]), bytes.fromhex(node)):
                return "is in a checkpoint that this key did not sign. If there was an earlier key, give it too"
            self.good_roots.add((node, checkpoint["signature"]))
        return ""

    def content(self, round_: Json) -> Iterator[str]:
        paths = {each["version"]: each["path"] for each in round_["versions"]}
        for vote in round_["votes"]:
            if self.digests.get(paths.get(vote["version"], "")) != vote["contentDigest"]:
                yield f"version {vote['version']} at {round_['id']} is not what was voted on."
        held = {self.digests.get(file["path"]) for file in round_["files"]}
        for path in list(paths.values())[:1]:  # an edit never changes the files
            _title, _description, _amount, files, *_rest = values.decode(self.read(path))
            for file in (file for file in files or () if file["sha256"] not in held):
                yield f"the file {file['name']} is not the one that was shown."
