"""LangGraph: the graph is suspended while people decide, so no process has to wait, for days if need be.

agent = build(model, checkpointer)
paused = agent.invoke({"messages": ["Refund order 88213"]}, config)
paused["__interrupt__"][0].value              # the request's id, url and title
agent.invoke(Command(resume=True), config)    # later. Resuming approves nothing: too early, it pauses again.
"""

from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.types import interrupt
from openwop_inbox_client import NotApproved, gated


@tool
@gated(
    "Refund {amount} on order {order}",
    groups=["finance"],
    call_id="{runtime.config[configurable][thread_id]}:{runtime.tool_call_id}",
    leave_out=["runtime"],
    while_pending=interrupt,
)
def refund(order: str, amount: int, runtime: ToolRuntime) -> str:
    """Pay a customer back."""
    print(f"Refunded {amount} on {order}")
    return f"Refunded {amount}."


def build(model, checkpointer):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.bind_tools([refund]).invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([refund], handle_tool_errors=NotApproved))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer)
