import json

import pytest

from identity import actions, audit
from identity.audit import chain, keys, proofs, redacting, sealing, verifying
from identity.audit.models import Link, Redaction
from identity.models import AuditEntry
from tests.audit.plain import seal_as_released


def anomalies():
    return [anomaly["kind"] for anomaly in verifying.verify()["anomalies"]]


def redact(entry, old, new):
    cause = audit.record_cause(None, "person.erased", "audit-log")
    return redacting.redact([entry.id], lambda row: (row.target, row.details.replace(old, new)), cause=cause)


@pytest.fixture(params=["with its body", "by digest"])
def vote(request, api):
    api.clerk.vote(api.service.ask(), feedback="a private word")
    seal_as_released() if request.param == "with its body" else sealing.seal_all()
    return AuditEntry.objects.get(action="vote.cast")


def test_the_log_verifies_after_each_redaction_and_keeps_the_hash(vote):
    before = proofs.of([vote.id])[vote.id]
    for old in ("a private word", "clerk@example.com"):
        assert redact(vote, old, "gone") == 1
        after = proofs.of([vote.id])[vote.id]
        assert (anomalies(), after["hash"]) == ([], before["hash"])
        assert old not in json.dumps(after)
        assert after["entry"] == (before["entry"] if "body" in before else None)
        assert AuditEntry.objects.get(id=after["redaction"]["statement"]["cause"]).action == "person.erased"
        assert after["body"]["salt"] != before.get("body", {}).get("salt")


@pytest.mark.parametrize(
    "tamper",
    [
        lambda vote: AuditEntry.objects.filter(id=vote.id).update(details=vote.details.replace("accept", "reject")),
        lambda vote: AuditEntry.objects.filter(id=vote.id).update(actor=None),
        lambda vote: Link.objects.filter(entry=vote).update(target="gate:another"),
        lambda vote: Redaction.objects.update(cause_id=1),
        lambda vote: Redaction.objects.all().delete(),
    ],
)
def test_a_redacted_entry_cannot_be_changed_further(vote, tamper):
    redact(vote, "a private word", "")
    tamper(vote)
    assert anomalies() == ["hash-mismatch"]


def test_a_redaction_does_not_make_a_forgery_good(vote):
    AuditEntry.objects.filter(id=vote.id).update(details=vote.details.replace("group:finance", "role:admin"))
    redact(vote, "a private word", "")
    assert anomalies() == ["hash-mismatch"]


def test_the_signature_stays_on_who_voted_how_on_which_content(api, cast):
    api.clerk.vote(api.service.ask())
    sealing.seal_all()
    vote = AuditEntry.objects.get(action="vote.cast")
    proof, digest = proofs.of([vote.id])[vote.id], json.loads(vote.details)["vote"]["contentDigest"]
    wanted = {"voter": {"subjectId": cast.clerk.subject_id}, "action": "accept", "version": 1, "contentDigest": digest}
    assert json.loads(proof["entry"]["details"]) == {"vote": wanted}
    assert chain.digest(proof["entry"]) == proof["hash"] and proofs.holds(proof, keys.private_key().public_key())


def test_a_person_is_signed_by_id_even_if_their_address_has_gone_to_another(cast):
    actions.update_person(actor=None, person=cast.clerk, email="moved@example.com", name="Clerk")
    newcomer = actions.create_person(actor=None, email="clerk@example.com")
    sealing.seal_all()
    created = Link.objects.filter(entry__action="person.created", entry__target="user:clerk@example.com")
    assert [link.target for link in created.order_by("sequence")] == [
        f"user:{person.subject_id}" for person in (cast.clerk, newcomer)
    ]
