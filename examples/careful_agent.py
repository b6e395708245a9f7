"""A tool that asks before it acts, answers the approver's questions, and uses their edits. It needs no framework.

    INBOX_URL=http://127.0.0.1:8000 INBOX_KEY=... python careful_agent.py

It waits through a restart of the server. Killed and run again, it finds its request again, and it never refunds twice.
"""

import sys

from openwop_inbox_client import NotApproved, Question, gated


def explain(question: Question) -> str:
    """Yours would put `question.text` to its model."""
    return "The customer was charged twice."


@gated("Refund {amount} on order {order}", groups=["finance"], call_id="{order}", on_question=explain)
def refund(order: str, amount: int) -> None:
    """Pay a customer back."""
    print(f"Refunded {amount} on {order}")


if __name__ == "__main__":
    try:
        refund("88213", 250)
    except NotApproved as error:
        sys.exit(str(error))
