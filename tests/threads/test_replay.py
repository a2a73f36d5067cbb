"""`/connect`: the stored runs, then the live one."""

import asyncio

import pytest
from strands import Agent, tool

from kaboo_agui import current_run
from kaboo_agui.testing import ScriptedModel, call, think
from tests.support import assert_valid, cards
from tests.threads.kit import (
    agent,
    app_of,
    assert_replays,
    by_prompt,
    echo,
    heard,
    noted,
    outcome,
    release,
    released,
    report,
    shown,
    tab_on,
    texts,
    view,
)

WORDS = " ".join(f"word{index}" for index in range(200))


def team():
    child = agent(
        "child",
        *by_prompt(
            work=[[think("Hm"), "Looking. ", call("look"), call("remember", key="k", value="v")], WORDS],
            hold=[["Before. ", call("remember", key="k", value="v")], call("hold"), "After."],
            crash=[["Half ", RuntimeError("down")]],
        ),
    )
    scripts = {word: [["Asking. ", call("child", input=word)], report] for word in ("work", "hold", "crash")}
    steps = by_prompt(**scripts, fail=[["Half ", call("look"), RuntimeError("down")]])
    return agent("lead", *steps, tools=[child.as_tool()])


async def test_an_unknown_thread_is_an_empty_stream_and_connect_starts_nothing(store_url):
    tab = tab_on(team, store_url, list_threads=True)
    body = {"threadId": tab.thread_id, "runId": "r1", "messages": [{"id": "u1", "role": "user", "content": "work"}]}

    response = await tab.http.post("agent/default/connect", json=body)

    assert (response.status_code, response.text, heard(tab)) == (200, "", [])
    assert (await tab.http.get("threads")).json()["threads"] == []


async def test_finished_failed_and_stopped_runs_replay_as_they_were_seen(store_url):
    tab = tab_on(team, store_url)
    runs = [await tab.send(prompt) for prompt in ("work", "fail", "crash", "hello")]
    tab.send("hold")
    await noted(tab, "hold")
    runs += [await tab.stop(), await tab.send("work")]

    replay = await assert_replays(tab, *runs)

    ends = [event["outcome"]["type"] for event in replay.of_type("RUN_FINISHED")]
    assert ends == ["success", "cancelled", "success", "success", "cancelled", "success"]
    assert replay.error == runs[1].error


async def test_a_restarted_server_replays_the_whole_conversation(shared_store_url):
    tab = tab_on(team, shared_store_url)
    runs = [await tab.send(prompt) for prompt in ("work", "hello")]

    tab.target = app_of(team, shared_store_url)

    assert (await assert_replays(tab, *runs)).state == {"k": "v"}


async def test_a_replay_has_one_delta_a_message_and_the_state_once():
    tab = tab_on(lambda: agent("lead", call("remember", key="k", value="v"), "a b c d e", pace=0.02))
    live = [await tab.send("one"), await tab.send("two")]

    replay = await tab.another().connect()

    assert len(live[0].of_type("TEXT_MESSAGE_CONTENT")) > 1
    assert [event["delta"] for event in replay.of_type("TEXT_MESSAGE_CONTENT")] == ["a b c d e"] * 2
    assert len(replay.of_type("TOOL_CALL_ARGS")) == 2
    assert [event["type"] for event in replay.of_type("STATE_SNAPSHOT", "STATE_DELTA")] == ["STATE_SNAPSHOT"]


async def test_a_run_goes_on_when_the_browser_leaves_and_can_be_rejoined(store_url):
    tab = tab_on(team, store_url)
    await tab.send("hello")
    run = tab.send("hold")
    await run.until("TOOL_CALL_START", toolCallName="hold")
    await run.drop()

    dropped = tab.another().connect()  # The page connects twice, and drops the first.
    await dropped.until("RUN_STARTED")
    await dropped.drop()
    rejoined = tab.connect()
    await rejoined.until("TOOL_CALL_START", toolCallName="hold")
    assert (cards(rejoined), rejoined.state) == ({"child": "active"}, {"k": "v"})
    release(tab)

    assert (await rejoined).text == "re: hello\n\nAsking. \n\nAfter."
    await assert_replays(tab, rejoined)


async def test_listeners_that_join_at_any_moment_see_no_gap_and_no_repeat(store_url):
    def counting(word):
        return lambda messages: current_run().state.append("/words", word) or f"{word} "

    async def wait(messages):
        await released()

    tab = tab_on(lambda: agent("lead", [*map(counting, range(30)), wait, "end"], pace=0.003), store_url)
    live, listeners = tab.send("Go"), []

    async for event in live:
        if event["type"] in ("RUN_STARTED", "STATE_DELTA"):
            listeners.append((listener := tab.another(), listener.connect()))
        if len(listeners) == 31:
            release(tab)

    assert live.state == {"words": list(range(30))}
    for listener, run in listeners:
        assert view(listener, await run) == view(tab, live)
    assert_valid(listeners[15][1])


async def test_the_message_is_stored_before_the_start_and_the_run_before_the_end(shared_store_url):
    tab = tab_on(team, shared_store_url)
    elsewhere = tab.another(app_of(team, shared_store_url))
    run = tab.send("hold")

    await run.until("RUN_STARTED")
    follower = elsewhere.connect()
    assert (await follower.until("RUN_STARTED"))["input"]["messages"] == tab.messages[:1]
    await follower.drop()
    release(tab)
    await run.until("RUN_FINISHED")

    assert (await elsewhere.send("hello")).text == "re: hello"
    assert texts(heard(tab)[-1]) == ["hold", "Asking. ", "After.", "hello"]


async def test_a_listener_follows_a_run_to_its_failure():
    async def fail(messages):
        await released()
        raise RuntimeError("down")

    tab = tab_on(lambda: agent("lead", ["Half ", fail]))
    live = tab.send("Go")
    await live.until("TEXT_MESSAGE_CONTENT")
    follower = tab.another().connect()
    await follower.until("TEXT_MESSAGE_CONTENT")

    release(tab)
    await asyncio.gather(live, follower)

    assert (follower.error, follower.text) == (live.error, "Half ")
    assert_valid(follower)


class Guarded(ScriptedModel):
    """Redacts as Bedrock's guardrails do: after the text has gone out."""

    def __init__(self, redaction, *steps):
        super().__init__(*steps)
        self.redaction = redaction

    async def stream(self, messages, *arguments, **options):
        async for chunk in super().stream(messages, *arguments, **options):
            if "messageStop" in chunk and "secret" in str(messages[-1]):
                yield {"redactContent": self.redaction}
            yield chunk


async def test_what_a_guardrail_redacts_is_redacted_in_the_store(store_url):
    redaction = {"redactUserContentMessage": "[input removed]", "redactAssistantContentMessage": "[output removed]"}
    model = Guarded(redaction, echo)
    tab = tab_on(lambda: Agent(model=model, callback_handler=None), store_url, list_threads=True)
    await tab.send("my secret")
    await tab.send("hello")

    replay = await tab.another().connect()

    assert replay.text == "[output removed]\n\nre: hello"
    assert texts(model.requests[-1].messages) == ["[input removed]", "[output removed]", "hello"]
    assert "secret" not in str(replay.events) + (await tab.http.get("threads")).text
    assert outcome(replay) == "success"
    assert_valid(replay)


@pytest.mark.parametrize("gated", [False, True])
async def test_a_tool_result_that_a_guardrail_redacts_is_redacted_in_the_store(gated):
    @tool
    def fetch() -> str:
        """Fetch."""
        return "a secret"

    model = Guarded({"redactUserContentMessage": "[removed]"}, call("fetch"), "Done.")
    tab = tab_on(lambda: Agent(model=model, tools=[fetch], callback_handler=None), approve=["fetch"] * gated)
    if (await tab.send("Go")).interrupts:
        await tab.approve()

    replay = await (reloaded := tab.another()).connect()

    assert (reloaded.messages[0]["content"], shown(replay)) == ("Go", ["[removed]"])
