"""A small request within every limit must not take the whole process from the other callers."""

import json
import time
import tracemalloc

import pytest
from strands import Agent

from kaboo_agui.testing import Driver, ScriptedModel, call
from tests.operations.helpers import JSON, run_input

# Of processor time, so a busy machine does not count.
GENEROUS_SECONDS = 3
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(18)} | {"d18": {}}
BACKTRACKING = {"patternProperties": {"(a+)+$": {}}}
COSTLY = {
    "user messages in a row": {"messages": [{"id": str(n), "role": "user", "content": "a"} for n in range(20_000)]},
    "references that double": {"tools": [{"name": "look", "parameters": {"$defs": DOUBLING, "$ref": "#/$defs/d0"}}]},
    "a pattern for keys that backtracks": {"tools": [{"name": "look", "parameters": BACKTRACKING}]},
}


@pytest.mark.parametrize("name", COSTLY)
async def test_no_shape_of_request_takes_seconds(make_app, name):
    model = ScriptedModel(call("look", **{"a" * 26 + "!": 1}), "Done.")
    driver, started = Driver(make_app(agents=lambda: Agent(model=model, callback_handler=None))), time.process_time()

    run = await driver.send("hi", **COSTLY[name])

    assert run.status in (200, 422)
    assert time.process_time() - started < GENEROUS_SECONDS


@pytest.mark.parametrize("path", ["invocations", "v1/chat/completions"])
async def test_a_body_of_many_faults_costs_no_more_than_reading_it(make_app, path):
    http, body = Driver(make_app()).http, json.dumps(run_input(model="default", messages=[0] * 30_000))
    await http.post(path, json={})

    tracemalloc.start()
    try:
        response = await http.post(path, content=body, headers=JSON)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert response.status_code in (400, 422)
    assert peak < 30 * len(body)
