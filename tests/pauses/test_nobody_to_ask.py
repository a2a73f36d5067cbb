"""Where no person can answer, a pause is a refusal and the model is told why."""

import json

import pytest

from kaboo_agui import ask
from kaboo_agui.testing import Driver
from tests.pauses.shapes import PAUSES, as_tool, graph_in_a_line, lone_agent, sync_function
from tests.support import ASK_USER
from tests.threads.kit import app_of, user

TREES = [lone_agent, as_tool, sync_function, graph_in_a_line]
WHY = "nobody can be asked"


@pytest.mark.parametrize("tree", TREES)
@pytest.mark.parametrize("pause", ["approval", "interrupt"])
async def test_the_openai_route_finishes_with_the_refusal(tree, pause):
    body = {"model": "default", "messages": [{"role": "user", "content": "Go"}]}

    response = await Driver(app_of(lambda: tree(PAUSES[pause]))).http.post("v1/chat/completions", json=body)

    answer = response.json()["choices"][0]["message"]["content"]
    assert WHY in answer and "paid 5" not in answer


@pytest.mark.parametrize("pause", PAUSES)
async def test_the_raw_route_finishes_with_the_refusal(pause):
    body = {"threadId": "t", "runId": "r", "messages": [user("u1", "Go")], "tools": [ASK_USER]}

    response = await Driver(app_of(lambda: as_tool(PAUSES[pause]))).http.post("agent/default/events", json=body)

    *_, complete, end = map(json.loads, response.text.splitlines())
    assert (WHY in complete["data"]["text"], end["data"]["status"]) == (True, "completed")


async def test_ask_finishes_with_the_refusal():
    assert WHY in str(await ask(sync_function(PAUSES["interrupt"]), "Go"))
