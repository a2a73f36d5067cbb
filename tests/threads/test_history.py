"""What the models are given of earlier turns."""

import base64
import sqlite3
from contextlib import closing

import pytest
from strands import tool
from strands.multiagent import Swarm

from kaboo_agui.testing import call, think
from tests.pauses.shapes import graph, over
from tests.threads.kit import (
    agent,
    app_of,
    assert_replays,
    by_prompt,
    echo,
    heard,
    note,
    notes,
    report,
    results,
    tab_on,
    texts,
)

BYTES = bytes(range(256))


def attachment(type, mime_type, name):
    source = {"type": "data", "value": base64.b64encode(BYTES).decode(), "mimeType": mime_type}
    return {"type": type, "source": source, "metadata": {"filename": name, "kaboo_id": "f1"}}


def blocks(messages, kind):
    return [block[kind] for message in messages for block in message["content"] if kind in block]


async def test_a_signature_that_arrives_alone_goes_back_to_the_model_after_a_restart(shared_store_url):
    def factory():
        return agent("lead", [think("Let me see", signature="sig/1=="), think("", signature="sig-2"), "Hi"])

    tab = tab_on(factory, shared_store_url)
    run = await tab.send("one")

    await tab.another(app_of(factory, shared_store_url)).send("two")

    assert [block["reasoningText"] for block in blocks(heard(tab)[-1], "reasoningContent")] == [
        {"text": "Let me see", "signature": "sig/1=="},
        {"text": "", "signature": "sig-2"},
    ]
    replay = await tab.another().connect()
    assert replay.of_type("REASONING_MESSAGE_START")[0] == run.of_type("REASONING_MESSAGE_START")[0]


async def test_a_signature_survives_a_delegates_pause():
    tab = tab_on(lambda: over(agent("payer", [think("Hm", signature="sig"), call("pay", amount=5)], report)))
    await tab.send("Go")

    await tab.approve()

    assert blocks(heard(tab, "payer")[-1], "reasoningContent") == [
        {"reasoningText": {"text": "Hm", "signature": "sig"}}
    ]


async def test_bytes_in_a_tool_result_are_kept(store_url):
    content = [{"image": {"format": "png", "source": {"bytes": BYTES}}}, {"json": {"big": 2**70, "half": "\ud800"}}]

    @tool
    def draw() -> dict:
        """Draw."""
        return {"status": "success", "content": content}

    tab = tab_on(lambda: agent("lead", *by_prompt(draw=[call("draw"), "Drawn."]), tools=[draw]), store_url)
    await tab.send("draw")
    await tab.send("hello")

    assert blocks(heard(tab)[-1], "toolResult")[0]["content"] == content


async def test_attachments_are_there_after_a_reload_and_in_later_turns(store_url):
    tab = tab_on(lambda: agent("lead", "Seen."), store_url)
    report_pdf = attachment("document", "application/pdf", "Q3 / report.pdf")

    await tab.send([{"type": "text", "text": "Look"}, attachment("image", "image/png", "a.png"), report_pdf])
    await tab.send([report_pdf])
    run = await tab.send("And now?")

    last = heard(tab)[-1]
    assert blocks(last, "image") == [{"format": "png", "source": {"bytes": BYTES}}]
    first, second = blocks(last, "document")
    assert first["source"] == second["source"] == {"bytes": BYTES}
    assert first["name"] != second["name"], "Bedrock refuses two documents of one name"
    assert texts(last[2:3]), "Bedrock refuses a document with no text beside it"
    await assert_replays(tab, run)


async def test_references_stay_with_their_message():
    references = [{"kind": "doc", "id": "d1", "name": "The plan"}]
    tab = tab_on(lambda: agent("lead", "Seen."))
    await tab.send("one", state={"kaboo_references": references})
    await tab.run(messages=tab.messages[:1])
    await tab.send("two")

    replay = await tab.another().connect()

    assert [event["value"].get("references") for event in replay.of_type("CUSTOM")] == [references, None]
    assert replay.state == {}
    assert ["The plan" in " ".join(texts([message])) for message in heard(tab)[-1]] == [True, False, False]


async def test_a_failed_turn_keeps_its_message_and_its_finished_tools():
    tab = tab_on(lambda: agent("lead", *by_prompt(fail=[call("look"), ["Half an ", RuntimeError("down")]])))
    await tab.send("fail")

    await tab.send("hello")

    assert (texts(heard(tab)[-1]), results(heard(tab)[-1])) == (["fail", "Half an ", "hello"], ["saw around"])


async def test_a_message_whose_factory_failed_reaches_the_next_turn():
    factories = iter([lambda: 1 / 0, lambda: agent("lead", echo)])
    tab = tab_on(lambda: next(factories)())
    await tab.send("one")

    await tab.send("two")

    assert texts(heard(tab)[-1])[::2] == ["one", "two"]


async def test_messages_that_the_factory_gives_come_first_and_once():
    examples = [{"role": "user", "content": [{"text": "Q"}]}, {"role": "assistant", "content": [{"text": "A"}]}]
    tab = tab_on(lambda: agent("lead", echo, messages=examples))

    await tab.send("one")
    await tab.send("two")

    assert (texts(heard(tab)[-1]), len(examples)) == (["Q", "A", "one", "re: one", "two"], 2)


async def test_a_new_system_prompt_reaches_old_threads():
    made = []

    def factory():
        made.append(agent("lead", echo, system_prompt=f"version {len(made)}"))
        return made[-1]

    tab = tab_on(factory)
    await tab.send("one")
    await tab.send("two")

    assert made[-1].model.requests[0].system_prompt == "version 1"


async def test_an_agents_private_state_lasts_and_stays_on_the_server():
    @tool
    def count(agent) -> str:
        """Count."""
        agent.state.set("secret", (agent.state.get("secret") or 0) + 1)
        note("count", agent.state.get("secret"))
        return "counted"

    tab = tab_on(lambda: agent("lead", call("count"), "Done.", tools=[count]))
    runs = [await tab.send("one"), await tab.send("two"), await tab.another().connect()]

    assert notes(tab, "count") == [1, 2]
    assert "secret" not in str([run.events for run in runs])


@pytest.mark.parametrize(("keeps", "told"), [(True, ["Go", "re: Go", "Go"]), (False, ["Go"])])
async def test_a_delegate_remembers_earlier_turns_only_if_it_preserves_context(keeps, told):
    tab = tab_on(lambda: over(agent("child", echo), preserve_context=keeps))
    await tab.send("one")

    await tab.send("two")

    assert texts(heard(tab, "child")[-1]) == told


@pytest.mark.parametrize("team", [lambda node: Swarm([node]), lambda node: graph(node=node)], ids=["swarm", "graph"])
async def test_a_team_hears_earlier_turns_and_answers_before_its_task(team):
    tab = tab_on(lambda: team(agent("node", "my answer")))
    await tab.send("first question")

    run = await tab.send("second question")

    (messages,), task = heard(tab, "node")[1:], " ".join(texts(heard(tab, "node")[-1]))
    assert len(messages) == 1
    assert task.index("first question") < task.index("my answer") < task.index("second question")
    await assert_replays(tab, run)


async def test_a_turn_stores_what_it_added_and_not_the_thread_or_the_state_again(sqlite_url):
    def stored_bytes():
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as database:
            return database.execute("SELECT sum(length(body)) FROM kaboo_log").fetchone()[0]

    tab = tab_on(lambda: agent("lead", call("remember", key="k", value="v"), "Done."), sqlite_url)
    await tab.send("m" * 50_000, state={"big": "s" * 50_000})
    before = stored_bytes()

    for _ in range(5):
        await tab.send("hello")

    assert stored_bytes() - before < 50_000


async def test_one_delegate_under_two_names_has_one_history():
    def lead():
        child = agent("child", echo)
        tools = [child.as_tool(name=name, preserve_context=True) for name in ("ask", "review")]
        return agent(
            "lead", *by_prompt(ask=[call("ask", input="a"), "."], review=[call("review", input="r"), "."]), tools=tools
        )

    tab = tab_on(lead)
    for prompt in ("ask", "review"):
        await tab.send(prompt)

    assert texts(heard(tab, "child")[-1]) == ["a", "re: a", "r"]


async def test_two_delegates_of_one_name_keep_their_own_histories():
    def lead():
        tools = [agent("twin", echo).as_tool(name=name, preserve_context=True) for name in ("legal", "sales")]
        scripts = {name: [call(name, input=f"for {name}"), "Done."] for name in ("legal", "sales")}
        return agent("lead", *by_prompt(**scripts), tools=tools)

    tab = tab_on(lead)
    for prompt in ("legal", "sales", "legal"):
        await tab.send(prompt)

    assert texts(heard(tab, "twin")[-1]) == ["for legal", "re: for legal", "for legal"]
