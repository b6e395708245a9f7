"""On a real server, with its own job runner: what is deleted cannot be read from the files either."""

from tests.at_rest.copies import rows_of
from tests.live import eventually

SET_UP = """
from identity import actions
from identity.models import Account
from openwop_host.retention import periods
periods.set_period(actor=Account.objects.get(email="admin@example.com"), workflow_id="", days=30)
actions.deactivate(actor=None, accounts=Account.objects.filter(email="treasurer@example.com"))
"""


def contents_of(folder):
    """Of every file, or None if the server renamed one meanwhile, as it does with each new audit anchor."""
    try:
        return [file.read_bytes() for file in folder.rglob("*") if file.is_file()]
    except FileNotFoundError:
        return None


def test_neither_deleted_content_nor_an_erased_name_is_in_the_data_folder(site):
    def is_stored(text):
        files = [] if site.env.get("DATABASE_URL") else eventually(lambda: contents_of(site.folder / "data"))
        stored = [*files, *(rows.encode() for rows in rows_of(site).values())]
        return any(text in each.lower() for each in stored)

    def is_gone(text):
        site.sql("UPDATE jobs_job SET due_at = 1 WHERE kind IN ('retention', 'retention-remains') AND claim = ''")
        return not is_stored(text)

    site.staff()
    site.start()
    inputs = {"title": "zebrafish", "artifactData": {"text": "zebrafish " * 5000}, "approverGroupRefs": ["finance"]}
    run_id = site.call("service", "POST", "/runs", json={"workflowId": "approval", "inputs": inputs})["runId"]
    vote = {"resumeValue": {"action": "accept", "feedback": "zebrafish"}}
    site.call("treasurer", "POST", f"/runs/{run_id}/interrupts/gate", json=vote)
    site.manage("shell", "-v0", "-c", SET_UP)
    assert is_stored(b"zebrafish") and is_stored(b"treasurer")

    site.sql("UPDATE runs_request SET decided_at = 1000")
    site.sql("UPDATE retention_period SET starts_at = 1")
    eventually(lambda: is_gone(b"zebrafish"))
    assert "They are now Former person" in site.manage("erase_person", "treasurer@example.com", "--yes")
    eventually(lambda: is_gone(b"treasurer"))
    assert "intact" in site.manage("verify_audit") and "Traceback" not in site.log()
