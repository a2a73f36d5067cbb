import json

import pytest
from strands.hooks import BeforeInvocationEvent
from strands.multiagent import Swarm

from kaboo_agui.testing import call
from tests.pauses.shapes import graph
from tests.support import ASK_USER, assert_valid
from tests.threads.kit import agent, heard, model_calls, note, notes, tab_on, texts, user

SUGGESTIONS = [{"title": "More", "message": "Tell me more"}]
SUGGEST = call("copilotkitSuggest", suggestions=SUGGESTIONS)
TOOL = {"name": "copilotkitSuggest", "description": "Suggest.", "parameters": {"required": ["suggestions"]}}


async def suggest(tab, tools=(ASK_USER, TOOL)):
    messages = [user("u1", "hello"), {"id": "a1", "role": "assistant", "content": "Hi"}, user("u2", "Suggest")]
    body = {"threadId": tab.thread_id, "runId": "r1", "messages": messages, "tools": tools}
    return await tab.http.post("agent/default/suggest", json=body)


def events_of(response):
    events = [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: ")]
    assert_valid(events)
    return events


async def test_suggest_is_one_model_call_with_only_the_suggestion_tool_and_stores_nothing():
    def hook(event: BeforeInvocationEvent):
        note("hook")

    lead = agent("lead", SUGGEST, hooks=[hook])
    tab = tab_on(lambda: lead, list_threads=True)

    events = events_of(await suggest(tab))

    arguments = "".join(event["delta"] for event in events if event["type"] == "TOOL_CALL_ARGS")
    assert json.loads(arguments) == {"suggestions": SUGGESTIONS}
    assert [request.tool_names for request in lead.model.requests] == [["copilotkitSuggest"]]
    assert (texts(heard(tab)[0]), notes(tab, "hook"), lead.messages) == (["hello", "Hi", "Suggest"], [], [])
    assert (await tab.http.get("threads")).json()["threads"] == []


@pytest.mark.parametrize("reply", [call("look"), call("copilotkitSuggest"), "Prose", RuntimeError("down")], ids=str)
async def test_a_model_that_does_something_else_runs_no_tool_and_is_not_called_again(reply):
    tab = tab_on(lambda: agent("lead", reply, SUGGEST))

    events_of(await suggest(tab))

    assert (model_calls(tab), notes(tab, "look")) == ({"lead": 1}, [])


@pytest.mark.parametrize(
    "team",
    [
        lambda other, entry: Swarm([other, entry], entry_point=entry),
        lambda other, entry: graph(("entry", "other"), other=other, entry=entry),
    ],
    ids=["swarm", "graph"],
)
async def test_a_team_suggests_with_its_entry_nodes_model(team):
    tab = tab_on(lambda: team(agent("other", SUGGEST), agent("entry", SUGGEST)))

    events_of(await suggest(tab))

    assert model_calls(tab) == {"entry": 1}


async def test_a_request_without_the_suggestion_tool_is_refused():
    response = await suggest(tab_on(lambda: agent("lead", SUGGEST)), tools=[])

    assert (response.status_code, "copilotkitSuggest" in response.text) == (422, True)
