"""The three examples on the real frameworks, with scripted models: an edit, a rejection and a replayed checkpoint."""

import json
import runpy

import pytest

from .conftest import EXAMPLES

ARGUMENTS = {"order": "88213", "amount": 250}
REJECTED = 'Clerk said: "Only with a photo of the damage"'
REPLAYED = "not carried out again"


def example(name):
    return runpy.run_path(EXAMPLES / f"{name}_agent.py")


def test_langgraph(site, tmp_path, capsys):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.types import Command

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools):
            assert tools[0].tool_call_schema.model_json_schema()["properties"].keys() == ARGUMENTS.keys()
            return self

    def run(given, config, *script):
        """As a new process would, from nothing but the checkpoint file."""
        with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            agent = example("langgraph")["build"](Scripted(messages=iter(script)), saver)
            return agent.invoke(given, config), agent.get_state(config).config

    def start(thread):
        call = AIMessage("", tool_calls=[{"name": "refund", "args": ARGUMENTS, "id": "call_0"}])
        return run({"messages": ["Refund it"]}, {"configurable": {"thread_id": thread}}, call)

    thread = {"configurable": {"thread_id": "edited"}}
    paused, checkpoint = start("edited")
    too_early, _ = run(Command(resume=True), thread)
    assert paused["__interrupt__"][0].value == too_early["__interrupt__"][0].value
    assert site.edit(amount=100)["requestId"] == paused["__interrupt__"][0].value["id"]
    assert run(Command(resume=True), thread, "Done")[0]["messages"][-2].content == "Refunded 100."
    assert REPLAYED in run(None, checkpoint, "Done")[0]["messages"][-2].content

    start("rejected")
    site.reject("Only with a photo of the damage")
    told, _ = run(Command(resume=True), {"configurable": {"thread_id": "rejected"}}, "Sorry")
    assert REJECTED in told["messages"][-2].content
    assert capsys.readouterr().out == "Refunded 100 on 88213\n"


@pytest.mark.anyio
async def test_openai_agents(site, meanwhile, capsys):
    from agents import Runner, RunState, set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)
    names = example("openai")
    assert names["refund"].params_json_schema["properties"].keys() == ARGUMENTS.keys()

    def calling(call_id):
        return [function_call("refund", ARGUMENTS, call_id=call_id)]

    def told(model):
        return model.last_call.input[-1]["output"]

    meanwhile(site.reject, "Only with a photo of the damage")
    await Runner.run(names["build"](model := ScriptedModel([calling("o1"), [assistant_message("Sorry")]])), "Refund it")
    assert REJECTED in told(model)

    # The SDK makes a checkpoint before a tool only where it is asked to pause there.
    names["refund"].needs_approval = True
    saved = (await Runner.run(names["build"](ScriptedModel([calling("o2")])), "Refund it")).to_state().to_string()
    meanwhile(site.edit, amount=100)
    for expected in ("Refunded 100.", REPLAYED):
        agent = names["build"](model := ScriptedModel([[assistant_message("Done")]]))
        state = await RunState.from_json(agent, json.loads(saved))
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state)
        assert expected in told(model)
    assert capsys.readouterr().out == "Refunded 100 on 88213\n"


@pytest.mark.anyio
async def test_pydantic_ai(site, meanwhile, capsys):
    from pydantic_ai import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def script(messages, info):
        """Calls the tool under the id in the prompt, and then repeats what it was told."""
        assert info.function_tools[0].parameters_json_schema["properties"].keys() == ARGUMENTS.keys()
        said = messages[-1].parts[-1].content
        return ModelResponse([ToolCallPart("refund", ARGUMENTS, said) if len(messages) == 1 else TextPart(said)])

    agent = example("pydantic_ai")["build"](FunctionModel(script))
    meanwhile(site.edit, amount=100)
    edited = await agent.run("p1")
    assert edited.output == "Refunded 100."
    checkpoint = ModelMessagesTypeAdapter.dump_json(edited.all_messages()[:2])  # up to the model's call
    assert REPLAYED in (await agent.run(message_history=ModelMessagesTypeAdapter.validate_json(checkpoint))).output

    meanwhile(site.reject, "Only with a photo of the damage")
    assert REJECTED in (await agent.run("p2")).output
    assert capsys.readouterr().out == "Refunded 100 on 88213\n"
