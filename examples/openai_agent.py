"""The OpenAI Agents SDK: the tool waits while people decide.

    await Runner.run(build("gpt-5"), "Refund order 88213")

The SDK's own `approve()` takes no new arguments, so it cannot carry an edit. This runs with the edited ones.
"""

from agents import Agent, function_tool
from agents.tool_context import ToolContext
from openwop_inbox_client import NotApproved, gated


def tell_the_model(context, error: Exception) -> str:
    """By default the SDK hides a tool's error, and with it the approver's words."""
    return str(error) if isinstance(error, NotApproved) else "The tool failed."


@function_tool(failure_error_function=tell_the_model)
@gated("Refund {amount} on order {order}", groups=["finance"], call_id="{context.tool_call_id}", leave_out=["context"])
async def refund(context: ToolContext, order: str, amount: int) -> str:
    """Pay a customer back."""
    print(f"Refunded {amount} on {order}")
    return f"Refunded {amount}."


def build(model):
    return Agent(name="Support", model=model, tools=[refund])
