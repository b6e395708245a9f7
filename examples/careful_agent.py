"""An agent that asks before a risky tool call, answers the approver's questions, and uses their edits.

INBOX_URL=http://127.0.0.1:8000 INBOX_KEY=... python careful_agent.py
"""

import json
import os
import sys
import uuid
from typing import Any
from urllib.request import Request, urlopen

from openwop_client import CreateRunRequest, OpenwopClient

URL, KEY = os.environ["INBOX_URL"], os.environ["INBOX_KEY"]


def refund(order: str, amount: int) -> None:
    """The risky tool. Yours would move the money."""
    print(f"Refunded {amount} on {order}")


def explain(question: str) -> str:
    """Yours would put the question to its model."""
    return "The customer was charged twice."


def call(path: str, body: object = None) -> Any:
    """For the routes under /api/, which the SDK does not know."""
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    with urlopen(Request(URL + path, json.dumps(body).encode() if body else None, headers), timeout=60) as reply:
        return json.load(reply)


def approved_arguments(title: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments as the approver left them, or None without an approval."""
    inputs = {
        "title": title,
        "artifactData": arguments,
        "approverGroupRefs": ["group:finance"],
        "actions": ["accept", "edit-accept", "reject", "ask"],
        "timeoutMs": 3_600_000,
    }
    client = OpenwopClient(URL, KEY)
    run = client.runs_create(CreateRunRequest("approval", inputs), idempotency_key=str(uuid.uuid4()))
    news: dict[str, Any] = {"after": 0, "done": False}
    while not news["done"]:
        news = call(f"/api{run.statusUrl}/updates?after={news['after']}")
        for item in news["approvals"]:
            if item["status"] == "pending" and item["messages"][-1]["kind"] == "question":
                call(f"/api/approvals/{item['id']}/answers", {"text": explain(item["messages"][-1]["text"])})
    ended = client.runs_get(run.runId)
    return ended.variables["result"]["artifactData"] if ended.status == "completed" else None


if __name__ == "__main__":
    approved = approved_arguments("Refund order 88213", {"order": "88213", "amount": 250})
    if approved is None:
        sys.exit("The refund was not approved.")
    refund(**approved)
