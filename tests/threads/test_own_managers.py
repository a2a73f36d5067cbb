"""Agents that bring their own session manager or conversation manager."""

import pytest
from strands import Agent, tool
from strands.agent import NullConversationManager, SlidingWindowConversationManager, SummarizingConversationManager
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands.types.exceptions import ContextWindowOverflowException

from kaboo_agui import current_run
from kaboo_agui.testing import ScriptedModel, call
from tests.pauses.shapes import graph, over, through
from tests.threads.kit import (
    QUESTION,
    agent,
    assert_replays,
    by_prompt,
    echo,
    heard,
    model_calls,
    noted,
    notes,
    report,
    results,
    tab_on,
    texts,
)

PAY = call("pay", amount=5)
STEPS = by_prompt(pay=[[call("look"), PAY], report], ask=[QUESTION, report], hold=[call("hold"), report])


# Strands has successors for both, and apps still use them.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(FileSessionManager|The conversation_manager):DeprecationWarning", "ignore:context_window_limit is not set"
)


@pytest.fixture(params=["file", "snapshot"])
def session(request):
    if request.param == "file":
        return lambda: FileSessionManager(current_run().thread_id, storage_dir="sessions")
    return lambda: SnapshotSessionManager(current_run().thread_id, storage=LocalFileStorage("sessions"))


@pytest.fixture
def with_session(session):
    return lambda: agent("lead", *STEPS, session_manager=session())


async def test_a_session_manager_gives_the_history_once(with_session):
    tab = tab_on(with_session)

    runs = [await tab.send(prompt) for prompt in ("one", "two", "three")]

    assert texts(heard(tab)[-1]) == ["one", "re: one", "two", "re: two", "three"]
    await assert_replays(tab, *runs)


async def test_a_session_from_before_this_server_goes_on(with_session):
    old = tab_on(with_session)
    await old.send("one")
    tab = old.another(tab_on(with_session).target)
    tab.messages.extend(old.messages)

    await tab.send("two")

    assert texts(heard(tab)[-1]) == ["one", "re: one", "two"]


async def test_an_agent_with_a_session_manager_pauses_and_resumes(with_session):
    tab = tab_on(with_session)

    runs = [await tab.send("pay"), await tab.approve(), asked := await tab.send("ask")]
    runs += [await tab.answer(asked.pending_calls[0], "Oslo"), await tab.send("hello")]

    assert results(heard(tab)[-1]) == ["saw around", "paid 5", "Oslo"]
    assert (notes(tab, "pay"), notes(tab, "look"), model_calls(tab)) == ([5], ["around"], {"lead": 5})
    await assert_replays(tab, *runs)


@pytest.mark.parametrize("prompt", ["pay", "ask", "hold"])
async def test_a_session_goes_on_after_a_turn_that_was_left_or_stopped(with_session, prompt):
    tab = tab_on(with_session)
    run = tab.send(prompt)
    if prompt == "hold":
        await noted(tab, "hold")
        await tab.stop()
    await run

    runs = [await tab.send("hello"), await tab.send("again")]

    assert ([run.text for run in runs], notes(tab, "pay")) == (["re: hello", "re: again"], [])


INSIDE = {
    "as_tool": lambda child: over(child(), preserve_context=True),
    "function": lambda child: through(lambda: str(child()("Go"))),
}


@pytest.mark.parametrize("way", INSIDE)
async def test_a_delegate_with_a_session_manager_pauses_and_remembers(session, way):
    tab = tab_on(lambda: INSIDE[way](lambda: agent("payer", PAY, report, session_manager=session())))

    runs = [await tab.send("one"), await tab.approve(), await tab.send("two"), await tab.approve()]

    assert (runs[-1].text, results(heard(tab, "payer")[-1])) == ("paid 5", ["paid 5", "paid 5"])
    assert model_calls(tab) == {"lead": 4, "payer": 4}


@pytest.mark.parametrize("dismissed", [False, True])
async def test_a_graph_with_a_session_manager_pauses_and_goes_on(session, dismissed):
    def factory():
        nodes = {"first": agent("first", "plan"), "payer": agent("payer", PAY, report)}
        return graph(("first", "payer"), session_manager=session(), **nodes)

    tab = tab_on(factory)
    await tab.send("one")
    if not dismissed:
        assert (await tab.approve()).text == "paid 5"

    await tab.send("two")
    run = await tab.approve()

    assert (run.text, model_calls(tab)["first"]) == ("paid 5", 2)
    assert "two" in " ".join(texts(heard(tab, "payer")[-1]))


@pytest.mark.parametrize(
    ("manager", "first"),
    [(lambda: SlidingWindowConversationManager(window_size=4), "22"), (NullConversationManager, "0")],
)
async def test_the_conversation_manager_decides_what_the_model_gets_and_the_replay_stays_whole(manager, first):
    tab = tab_on(lambda: agent("lead", echo, conversation_manager=manager()))

    runs = [await tab.send(str(index)) for index in range(25)]

    assert texts(heard(tab)[-1])[0] == first
    await assert_replays(tab, runs[-1])


async def test_a_pause_survives_a_small_window():
    tab = tab_on(lambda: agent("lead", *STEPS, conversation_manager=SlidingWindowConversationManager(window_size=2)))
    await tab.send("one")
    await tab.send("pay")

    assert (await tab.approve()).text == "paid 5 + saw around"


async def test_a_summary_is_made_once_and_kept():
    def reply(messages):
        is_full = len(messages) > 6 and "SUMMARY" not in texts(messages)[0]
        return ContextWindowOverflowException("full") if is_full else echo(messages)

    def factory():
        writer = Agent(model=ScriptedModel("SUMMARY"), callback_handler=None)
        manager = SummarizingConversationManager(0.5, preserve_recent_messages=2, summarization_agent=writer)
        return agent("lead", reply, conversation_manager=manager)

    tab = tab_on(factory)
    runs = [await tab.send(prompt) for prompt in "abcde"]

    assert [run.text for run in runs] == [f"re: {prompt}" for prompt in "abcde"]
    assert "SUMMARY" in texts(heard(tab)[-1])[0]
    assert texts(heard(tab)[-1])[1:] == ["re: b", "c", "re: c", "d", "re: d", "e"]
    await assert_replays(tab, *runs)


async def test_a_thread_goes_on_when_the_app_changes_its_manager():
    managers = iter([SlidingWindowConversationManager(), NullConversationManager()])
    tab = tab_on(lambda: agent("lead", echo, conversation_manager=next(managers)))
    await tab.send("one")

    await tab.send("two")

    assert texts(heard(tab)[-1]) == ["one", "re: one", "two"]


@tool
def read() -> str:
    """Read a long file."""
    return "\n".join(f"line {index}: {'x' * 40}" for index in range(3000))


def archivist():
    reading, retrieving = call("read").with_id("c1"), call("retrieve_context", reference="c1", pattern="line 1500:")
    steps = by_prompt(read=[reading, "Read."], retrieve=[retrieving, report], Go=[reading, PAY, retrieving, report])
    return agent("archivist", *steps, tools=[read], context_manager="auto")


async def test_what_a_context_manager_archived_can_be_retrieved_in_a_later_turn_of_that_thread_only():
    shared = archivist()
    tab = tab_on(lambda: shared)
    await tab.send("read")

    elsewhere, later = await tab.another(thread_id="other").send("retrieve"), await tab.send("retrieve")

    assert ("line 1500:" in elsewhere.text, "line 1500:" in later.text) == (False, True)


@pytest.mark.parametrize("factory", [archivist, lambda: over(archivist()), lambda: graph(node=archivist())])
async def test_what_a_context_manager_archived_can_be_retrieved_after_a_pause(factory):
    tab = tab_on(factory)
    await tab.send("Go")

    assert "line 1500:" in (await tab.approve()).text
