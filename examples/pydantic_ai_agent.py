"""pydantic-ai: the tool waits while people decide.

await build("openai:gpt-5").run("Refund order 88213")
"""

from openwop_inbox_client import gated
from pydantic_ai import Agent, RunContext, ToolFailed


@gated(
    "Refund {amount} on order {order}",
    groups=["finance"],
    call_id="{context.tool_call_id}",
    leave_out=["context"],
    raise_as=ToolFailed,  # which the model is shown, where any other error would end the run
)
async def refund(context: RunContext, order: str, amount: int) -> str:
    """Pay a customer back."""
    print(f"Refunded {amount} on {order}")
    return f"Refunded {amount}."


def build(model):
    return Agent(model, tools=[refund])
