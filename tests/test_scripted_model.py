import asyncio
import json

import pytest
from pydantic import BaseModel
from strands import Agent, tool

from kaboo_agui.testing import ScriptedModel, call, think


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def agent_on(model, **options):
    return Agent(model=model, tools=[add], callback_handler=None, **options)


async def deltas(model, into):
    async for chunk in model.stream([{"role": "user", "content": [{"text": "Hi"}]}]):
        if "contentBlockDelta" in chunk:
            into.append(chunk["contentBlockDelta"]["delta"])
    return into


def test_steps_follow_each_other_within_a_turn_and_start_again_with_the_next():
    def report(messages):
        return f"It is {messages[-1]['content'][0]['toolResult']['content'][0]['text']}."

    model = ScriptedModel([think("Easy.", signature="sig"), "Adding.", call("add", a=1, b=2).with_id("c1")], report)
    agent = agent_on(model, system_prompt="Be brief.")

    assert str(agent("1+2?")).strip() == "It is 3."
    assert agent.messages[1]["content"] == [
        {"reasoningContent": {"reasoningText": {"text": "Easy.", "signature": "sig"}}},
        {"text": "Adding."},
        {"toolUse": {"toolUseId": "c1", "name": "add", "input": {"a": 1, "b": 2}}},
    ]
    assert str(agent("Again?")).strip() == "It is 3."
    assert [len(request.messages) for request in model.requests] == [1, 3, 5, 7]
    assert (model.requests[0].tool_names, model.requests[0].system_prompt) == (["add"], "Be brief.")


def test_a_new_instance_goes_on_in_mid_turn():
    first = agent_on(ScriptedModel(call("add", a=1, b=2), "first"))
    first("1+2?")
    second = agent_on(ScriptedModel(ValueError("not this step"), "second"), messages=first.messages[:3])
    assert str(second()).strip() == "second"


def test_usage_is_reported_as_recorded():
    model = ScriptedModel("one two three")
    usage = agent_on(model)("Count").metrics.accumulated_usage
    assert usage == model.requests[0].usage
    assert usage["outputTokens"] == 3
    assert usage["totalTokens"] == usage["inputTokens"] + 3 > 3


def test_structured_output_is_a_call():
    class Forecast(BaseModel):
        celsius: int

    agent = agent_on(ScriptedModel(call("Forecast", celsius=4)), structured_output_model=Forecast)
    assert agent("Weather?").structured_output == Forecast(celsius=4)


async def test_text_comes_in_words_and_arguments_in_fragments():
    assert await deltas(ScriptedModel(" a b\n\nc"), []) == [{"text": text} for text in (" ", "a ", "b\n\n", "c")]
    fragments = [delta["toolUse"]["input"] for delta in await deltas(ScriptedModel(call("save", tool="x" * 40)), [])]
    assert len(fragments) > 1
    assert json.loads("".join(fragments)) == {"tool": "x" * 40}
    assert await deltas(ScriptedModel(call("save").with_raw('{"a":')), []) == [{"toolUse": {"input": '{"a":'}}]


async def test_a_list_can_wait_and_fail_in_mid_reply():
    reached, go_on, seen = asyncio.Event(), asyncio.Event(), []

    async def wait(messages):
        reached.set()
        await go_on.wait()

    reading = asyncio.create_task(deltas(ScriptedModel(["before", wait, "after", OSError("lost")]), seen))
    await reached.wait()
    assert seen == [{"text": "before"}]
    go_on.set()
    with pytest.raises(OSError, match="lost"):
        await reading
    assert seen == [{"text": "before"}, {"text": "after"}]


@pytest.mark.parametrize(("steps", "complaint"), [((), "needs step 1"), ((42,), "got 42")])
async def test_a_wrong_script_says_what_is_wrong(steps, complaint):
    with pytest.raises((IndexError, TypeError), match=complaint):
        await deltas(ScriptedModel(*steps), [])
