"""Serving changes nothing about how the agents behave."""

import asyncio
import gc

import pytest
from strands import Agent, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.hooks import (
    AfterInvocationEvent,
    AfterModelCallEvent,
    AfterToolCallEvent,
    AfterToolsEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    BeforeToolsEvent,
    MessageAddedEvent,
)
from strands.middleware import ExecuteToolStage, InvokeModelStage
from strands.multiagent import Swarm
from strands.tools.executors import SequentialToolExecutor

from kaboo_agui import current_run
from kaboo_agui.testing import ScriptedModel, call, think
from tests.stream.kit import (
    BLOCK_END,
    START,
    ChunkModel,
    add,
    agent,
    card,
    cards,
    delta,
    drive,
    graph,
    reply,
    results,
    run_once,
    said,
    stop,
    texts,
    tool_results,
    wire,
)
from tests.support import assert_valid

HOOKS = [
    BeforeInvocationEvent,
    AfterInvocationEvent,
    MessageAddedEvent,
    BeforeModelCallEvent,
    AfterModelCallEvent,
    BeforeToolsEvent,
    AfterToolsEvent,
    BeforeToolCallEvent,
    AfterToolCallEvent,
]


def team(**options):
    thought = think("one two three", signature="sig")
    aide = agent(
        "aide", [thought, "Let me add them.", call("add", a=1, b=2).with_id("c2")], "It is three.", tools=[add]
    )
    ask = call("aide", input="Sum one and two").with_id("c1")
    return agent("lead", ["I will ask.", ask], "Three it is.", tools=[aide.as_tool()], **options)


def hooked(lead, *hooks):
    for hook in hooks:
        lead.add_hook(hook)
    return lead


async def alone_and_served(build):
    """What `build(seen)` records when its agent is called directly, and when it is served."""
    alone, served = [], []
    await build(alone).invoke_async("Go")
    run = await run_once(lambda: build(served))
    assert alone
    assert run.error is None
    return alone, served


async def test_hooks_see_the_same_events_and_messages(path):
    def build(seen):
        def note(event):
            seen.append((type(event), event.agent.name, [str(m["content"]) for m in event.agent.messages]))

        lead = team(**path)
        for member in (lead, lead.tool_registry.registry["aide"].agent):
            for kind in HOOKS:
                member.add_hook(note, kind)
        return lead

    alone, served = await alone_and_served(build)

    assert served == alone


def gist(event):
    return sorted(event), event.get("data"), event.get("delta"), event.get("event")


async def test_a_callback_handler_sees_every_chunk_its_delegates_too():
    def build(seen):
        def handler(**event):
            inner = event.get("tool_stream_event", {}).get("data")
            seen.append((gist(event), gist(inner) if isinstance(inner, dict) else None))

        return team(callback_handler=handler)

    alone, served = await alone_and_served(build)

    assert served == alone


async def test_a_tool_that_iterates_an_agent_sees_every_chunk():
    def build(seen):
        @tool
        async def work() -> str:
            """Read along."""
            seen.extend([gist(event) async for event in team().stream_async("x")])
            return "read"

        return agent("boss", call("work"), "Done.", tools=[work])

    alone, served = await alone_and_served(build)

    assert served == alone


@pytest.mark.parametrize("build_team", [graph, lambda node: Swarm([node])], ids=["graph", "swarm"])
async def test_a_tool_that_iterates_a_team_sees_every_chunk(build_team):
    def build(seen):
        @tool
        async def work() -> str:
            """Read along."""
            async for event in build_team(agent("node", "one two three four")).stream_async("x"):
                seen.append((event.get("type"), event.get("event", {}).get("data")))
            return "read"

        return agent("boss", call("work"), "Done.", tools=[work])

    alone, served = await alone_and_served(build)

    assert served == alone


async def test_a_subclass_that_reads_its_own_stream_sees_every_chunk():
    def build(seen):
        class Reading(Agent):
            async def stream_async(self, *args, **kwargs):
                async for event in super().stream_async(*args, **kwargs):
                    seen.append(event.get("data"))
                    yield event

        return Reading(model=ScriptedModel("one two three four"), callback_handler=None)

    alone, served = await alone_and_served(build)

    assert served == alone


@pytest.mark.parametrize("stage", [InvokeModelStage, ExecuteToolStage], ids=["model", "tool"])
async def test_the_users_middleware_sees_every_event(stage):
    def build(seen):
        async def watch(context, next_fn):
            async for event in next_fn(context):
                seen.append((type(event), event.get("data")))
                yield event

        lead = team()
        lead.add_middleware(stage, watch)
        return lead

    alone, served = await alone_and_served(build)

    assert served == alone


async def test_the_default_handler_prints_the_same_text(capsys):
    def build():
        return Agent(model=ScriptedModel("one two three four"))

    await build().invoke_async("Go")
    alone = capsys.readouterr().out
    await run_once(build)

    assert capsys.readouterr().out == alone
    assert "one two three four" in alone


async def test_text_that_middleware_drops_or_rewrites_never_reaches_the_client():
    async def censor(context, next_fn):
        async for event in next_fn(context):
            if event.get("data") == "dropped ":
                continue
            if event.get("data") == "rude ":
                event["data"] = "kind "
            yield event

    def build():
        node = agent("node", "a dropped rude word")
        node.add_middleware(InvokeModelStage, censor)
        return node

    run = await run_once(build)

    assert run.text == "a kind word"


async def test_middleware_that_drops_all_the_text_is_not_undone():
    async def censor(context, next_fn):
        async for event in next_fn(context):
            if "data" not in event:
                yield event

    def build():
        lead = agent("lead", "classified")
        lead.add_middleware(InvokeModelStage, censor)
        return lead

    assert "classified" not in wire(await run_once(build))


async def test_input_middleware_can_swap_the_model():
    def build():
        lead = agent("lead", "From the first.")
        lead.add_middleware(InvokeModelStage.Input, lambda context: context.replace(model=ScriptedModel("Swapped.")))
        return lead

    assert (await run_once(build)).text == "Swapped."


async def test_a_shared_model_is_not_finalised_by_being_served():
    class Closing(ScriptedModel):
        def __del__(self):
            self.config["closed"] = True

    model = Closing("Hi.")
    await run_once(lambda: agent("lead", model=model))
    gc.collect()

    assert "closed" not in model.config


async def test_a_model_that_keeps_its_settings_in_slots_can_be_served():
    class Slotted(ScriptedModel):
        __slots__ = ("config",)

    run = await run_once(lambda: agent("lead", model=Slotted("Hi.")))

    assert (run.text, run.error) == ("Hi.", None)


async def test_the_client_gets_the_result_as_a_hook_rewrote_it(path):
    def mask(event: AfterToolCallEvent):
        event.result = {**event.result, "content": [{"text": "masked"}]}

    run = await run_once(lambda: hooked(agent("lead", call("add", a=1, b=2), "Ok.", tools=[add], **path), mask))

    assert results(run) == [("add", "masked", "success")]


@pytest.mark.parametrize(("kind", "field"), [(BeforeToolCallEvent, "cancel_tool"), (BeforeToolsEvent, "cancel")])
async def test_a_call_that_a_hook_cancels_gets_the_hooks_words(kind, field, path):
    def build():
        lead = agent("lead", call("add", a=1, b=2), "Ok.", tools=[add], **path)
        lead.add_hook(lambda event: setattr(event, field, "Not today"), kind)
        return lead

    assert results(await run_once(build)) == [("add", "Not today", "error")]


async def test_a_hook_may_change_a_calls_arguments(path):
    def double(event: BeforeToolCallEvent):
        event.tool_use = {**event.tool_use, "input": {"a": 10, "b": 20}}

    run = await run_once(lambda: hooked(agent("lead", call("add", a=1, b=2), "Ok.", tools=[add], **path), double))

    assert results(run) == [("add", "30", "success")]


async def test_a_tool_that_a_hook_retries_has_one_result_and_a_card_for_each_try(path):
    answers = iter([RuntimeError("down"), "Better."])

    def retry(event: AfterToolCallEvent):
        event.retry = event.result["status"] == "error"

    def build():
        aide = agent("aide", lambda _: next(answers))
        return hooked(agent("lead", call("aide", input="x"), "Ok.", tools=[aide], **path), retry)

    run = await run_once(build)

    assert [card["status"] for card in cards(run)] == ["error", "completed"]
    assert results(run)[-1] == ("aide", "Better.\n", "success")


async def test_a_model_call_that_a_hook_retries_is_a_new_message(path):
    def retry(event: AfterModelCallEvent):
        event.retry = event.stop_response.message["content"] == [{"text": "Draft."}]

    model = ChunkModel(reply("Draft."), reply("Final."))
    run = await run_once(lambda: hooked(agent("lead", model=model, **path), retry))

    assert run.text == "Draft.\n\nFinal."


@pytest.mark.parametrize(
    ("kind", "field"),
    [(AfterToolsEvent, "end_turn"), (BeforeModelCallEvent, "cancel"), (BeforeInvocationEvent, "cancel")],
)
async def test_text_that_a_hook_ends_the_turn_with_is_shown(kind, field, path):
    def build():
        lead = agent("lead", call("add", a=1, b=2), tools=[add], **path)
        lead.add_hook(lambda event: setattr(event, field, "That will do."), kind)
        return lead

    assert (await run_once(build)).text == "That will do."


async def test_a_hook_can_send_the_agent_round_again(path):
    def again(event: AfterInvocationEvent):
        event.resume = "Once more" if len(event.agent.messages) == 2 else None

    def build():
        aide = hooked(agent("aide", model=ChunkModel(reply("One."), reply("Two."))), again)
        return agent("lead", call("aide", input="x"), "Done.", tools=[aide], **path)

    run = await run_once(build)

    assert (said(card(run, "aide")), card(run, "aide")["status"]) == (["One.", "Two."], "completed")


async def test_a_tool_that_a_hook_calls_directly_leaves_no_open_row(path):
    def prefetch(event: BeforeInvocationEvent):
        event.agent.tool.add(a=1, b=2, record_direct_tool_call=False)

    run = await run_once(lambda: hooked(agent("lead", "Hi.", tools=[add], **path), prefetch))

    assert (run.text, run.error, results(run)) == ("Hi.", None, [])


async def test_a_sequential_executor_keeps_its_order(path):
    calls = [call("add", a=n, b=0) for n in range(4)]
    run = await run_once(
        lambda: agent("lead", calls, "Ok.", tools=[add], tool_executor=SequentialToolExecutor(), **path)
    )

    assert [content for _, content, _ in results(run)] == ["0", "1", "2", "3"]


async def test_earlier_turns_do_not_fire_the_message_hooks_again():
    added = []

    def note(event: MessageAddedEvent):
        added.extend(texts([event.message]))

    driver = drive(lambda: hooked(agent("lead", "Ok."), note))
    await driver.send("One")
    await driver.send("Two")

    assert added == [("user", "One"), ("assistant", "Ok."), ("user", "Two"), ("assistant", "Ok.")]


async def test_a_conversation_manager_trims_the_models_history_and_not_the_transcript():
    def build(model):
        return agent("lead", model=model, conversation_manager=SlidingWindowConversationManager(window_size=2))

    alone, served = ScriptedModel("Ok."), ScriptedModel("Ok.")
    lead, driver = build(alone), drive(lambda: build(served))
    for prompt in ("One", "Two", "Three"):
        await lead.invoke_async(prompt)
        await driver.send(prompt)
    await driver.connect()

    assert texts(served.requests[2].messages) == texts(alone.requests[2].messages)
    assert len(served.requests[2].messages) == 3
    assert len(driver.messages) == 6


def blocked(**redaction):
    words = [delta(text="forbidden "), delta(text="forbidden "), delta(text="answer")]
    return [START, *words, BLOCK_END, stop("guardrail_intervened"), {"redactContent": redaction}]


@pytest.mark.parametrize("wrap", [lambda node: node, graph], ids=["agent", "graph"])
async def test_what_a_guardrail_redacts_is_gone_from_history_and_replay(wrap, path):
    redaction = blocked(redactUserContentMessage="[input removed]", redactAssistantContentMessage="[output removed]")
    model = ChunkModel(redaction, reply("Fine."))
    driver = drive(lambda: wrap(agent("lead", model=model, **path)))
    first, second = await driver.send("forbidden question"), await driver.send("Next")
    replay = await driver.connect()

    assert_valid(first, second)
    assert_valid(replay)
    assert first.text.endswith("[output removed]")
    assert "forbidden" not in str(model.requests[1])
    assert "[input removed]" in str(model.requests[1])
    assert "forbidden" not in wire(replay)
    assert "[input removed]" in wire(replay)


async def test_a_guardrail_in_a_delegate_redacts_its_card_and_leaves_the_users_message(path):
    def build():
        aide = agent("aide", model=ChunkModel(blocked(redactAssistantContentMessage="[output removed]")))
        return agent("lead", call("aide", input="x"), "Done.", tools=[aide], **path)

    driver = drive(build)
    await driver.send("A fair question")
    replay = await driver.connect()

    assert said(card(replay, "aide"))[-1] == "[output removed]"
    assert "forbidden" not in wire(replay)
    assert driver.messages[0]["content"] == "A fair question"


async def test_an_agent_outside_a_run_is_untouched_while_one_is_live():
    release = asyncio.Event()

    async def wait(_):
        await release.wait()

    run = drive(lambda: agent("lead", ["Busy", wait]), approve=["add"]).send("Go")
    await run.until("TEXT_MESSAGE_CONTENT")
    outsider = agent("outsider", call("add", a=1, b=2), "one two three", tools=[add])
    words = [event["data"] async for event in outsider.stream_async("x") if "data" in event]
    release.set()

    assert words == ["one ", "two ", "three"]
    assert tool_results(outsider.messages)[0]["content"] == [{"text": "3"}]
    assert "outsider" not in wire(await run)
    with pytest.raises(RuntimeError, match="needs a run"):
        current_run()


async def test_an_agent_that_was_served_works_alone_afterwards():
    lead = agent("lead", call("add", a=1, b=2), "one two three", tools=[add])
    model = lead.model
    await run_once(lambda: lead, body={"context": [{"description": "page", "value": "billing"}]})
    words = [event["data"] async for event in lead.stream_async("Alone") if "data" in event]

    assert words == ["one ", "two ", "three"]
    assert lead.model is model
    assert "billing" not in str(model.requests[-1].messages)


@pytest.mark.parametrize(
    "build", [lambda node: node, graph, lambda node: Swarm([node])], ids=["agent", "graph", "swarm"]
)
async def test_a_module_level_object_shows_no_thread_to_the_next(build):
    model = ScriptedModel("Noted.")
    shared = build(agent("clerk", model=model))
    await run_once(lambda: shared, "My PIN is 4711")
    run = await run_once(lambda: shared, "Hello")

    assert run.text == "Noted."
    assert "4711" not in str(model.requests[1].messages)
