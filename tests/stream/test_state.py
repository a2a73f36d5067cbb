"""Shared state and the rest of `current_run()`."""

import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from datetime import date

import jsonpatch
import pytest
from jsonpointer import JsonPointerException
from pydantic import BaseModel
from strands import tool
from strands.hooks import BeforeInvocationEvent

from kaboo_agui import Limits, current_run
from kaboo_agui.limits import LimitExceeded
from kaboo_agui.state import State, StateError
from kaboo_agui.testing import call
from tests.stream.kit import agent, drive, graph, results, run_once, wire
from tests.support import assert_valid


def doing(function, name="lead"):
    """An agent whose one tool calls `function` with the shared state."""

    @tool
    def work() -> str:
        """Work."""
        return json.dumps(function(current_run().state))

    return agent(name, call("work"), "Done.", tools=[work])


def deltas(run):
    return [event["delta"] for event in run.of_type("STATE_DELTA")]


def recorded(document, **limits):
    changes = []
    return State(document, Limits(**limits), changes.append), changes


async def test_each_change_is_one_delta_of_its_own_size_after_one_snapshot():
    def work(state):
        state.append("/kaboo_workspace/widgets", {"title": "Sales"})
        state.append("/kaboo_workspace/widgets", {"title": "Costs"})
        state.set("/kaboo_workspace/widgets/0/title", "Revenue")
        state.delete("/draft")

    run = await run_once(lambda: doing(work), body={"state": {"draft": 1, "theme": "dark"}})

    assert [event["snapshot"] for event in run.of_type("STATE_SNAPSHOT")] == [{"draft": 1, "theme": "dark"}]
    assert deltas(run) == [
        [{"op": "add", "path": "/kaboo_workspace", "value": {"widgets": [{"title": "Sales"}]}}],
        [{"op": "add", "path": "/kaboo_workspace/widgets/-", "value": {"title": "Costs"}}],
        [{"op": "replace", "path": "/kaboo_workspace/widgets/0/title", "value": "Revenue"}],
        [{"op": "remove", "path": "/draft"}],
    ]
    assert run.state == {"theme": "dark", "kaboo_workspace": {"widgets": [{"title": "Revenue"}, {"title": "Costs"}]}}


async def test_a_change_is_sent_while_its_tool_still_runs():
    release = asyncio.Event()

    @tool
    async def work() -> str:
        """Work."""
        current_run().state.set("/progress", 50)
        await release.wait()
        return "done"

    run = drive(lambda: agent("lead", call("work"), "Done.", tools=[work])).send("Go")
    await run.until("STATE_DELTA")

    assert (run.state, results(run)) == ({"progress": 50}, [])
    release.set()
    await run


async def test_parallel_agents_that_change_different_keys_both_reach_the_client():
    run = await run_once(lambda: graph(*(doing(lambda state, n=n: state.set(f"/board/{n}", n), n) for n in "ab")))

    assert run.state == {"board": {"a": "a", "b": "b"}}


async def test_keys_with_a_slash_or_a_tilde_apply_from_empty_state():
    def work(state):
        state.set("/a~1b/c~0d", 1)
        state.set("/a~1b/~01", 2)
        state.append("//", 3)

    assert (await run_once(lambda: doing(work))).state == {"a/b": {"c~d": 1, "~1": 2}, "": {"": [3]}}


async def test_appends_from_many_threads_arrive_in_the_servers_order():
    def work(state):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: current_run().state.append("/log/items", n), range(400)))
        return state.get("/log/items")

    run = await run_once(lambda: doing(work))

    assert sorted(run.state["log"]["items"]) == list(range(400))
    assert run.state["log"]["items"] == json.loads(results(run)[0][1])
    assert len(deltas(run)) == 400


class Widget(BaseModel):
    title: str


async def test_values_are_stored_as_json():
    value = {"model": Widget(title="x"), "day": date(2020, 1, 2), "nan": float("nan"), "pair": (1, 2), 3: "three"}
    run = await run_once(lambda: doing(lambda state: state.set("/v", value) or state.get("/v")))

    expected = {"model": {"title": "x"}, "day": "2020-01-02", "nan": None, "pair": [1, 2], "3": "three"}
    assert run.state["v"] == json.loads(results(run)[0][1]) == expected


@pytest.mark.parametrize("pointer", ["/a/__proto__/x", "/a/constructor/prototype", "/a/-", "/a/length", "/a/toString"])
async def test_a_key_that_is_special_to_the_client_is_refused_or_applies(pointer):
    def work(state):
        state.set("/a", {"constructor": {}})
        with suppress(StateError):
            state.set(pointer, 1)
            state.set(pointer, 2)
        return state.get()

    driver = drive(lambda: doing(work))
    run = await driver.send("Go")

    assert_valid(run)
    assert run.state == json.loads(results(run)[0][1]) == (await driver.connect()).state


async def test_the_agents_own_state_stays_on_the_server():
    run = await run_once(lambda: agent("lead", "Hi.", state={"api_key": "hunter2"}))

    assert run.state == {}
    assert "hunter2" not in wire(run)


async def test_changes_made_before_a_failure_are_kept():
    def team():
        current_run().state.set("/begun", True)
        raise RuntimeError("down")

    driver = drive(team)
    failed = await driver.send("Go")

    assert failed.error
    assert failed.state == (await driver.connect()).state == {"begun": True}


async def test_a_tool_that_overfills_the_state_is_told_the_limit():
    run = await run_once(lambda: doing(lambda state: state.set("/a", "x" * 200)), limits=Limits(state_bytes=100))

    [(_, content, status)] = results(run)
    assert (status, run.state) == ("error", {})
    assert "Limits.state_bytes" in content


async def test_current_run_is_the_same_in_the_factory_a_hook_and_a_nested_tool():
    seen = []

    def note(_=None):
        run = current_run()
        seen.append((run.thread_id, run.run_id, run.caller, run.forwarded_props))

    async def team():
        note()
        lead = agent("lead", call("aide", input="x"), "Done.", tools=[doing(note, "aide")])
        lead.add_hook(note, BeforeInvocationEvent)
        return lead

    await run_once(team, body={"threadId": "t", "runId": "r", "forwardedProps": {"page": 2}}, auth=lambda _: "ana")

    assert seen == [("t", "r", "ana", {"page": 2})] * 3


async def test_emit_sends_a_copy_of_the_value_as_a_custom_event():
    def work(_):
        value = {"step": 1}
        current_run().emit("progress", value)
        value["step"] = 2
        current_run().emit("ping")

    run = await run_once(lambda: graph(doing(work)))

    assert [(e["name"], e["value"]) for e in run.of_type("CUSTOM")][1:] == [("progress", {"step": 1}), ("ping", None)]


def test_values_are_copied_on_the_way_in_and_out():
    state, changes = recorded({})
    value = {"items": [1]}
    state.set("/a", value)
    value["items"].append(2)
    state.get("/a/items").append(3)
    state.append("/a/items", 4)

    assert state.get() == {"a": {"items": [1, 4]}}
    assert changes[0] == [{"op": "add", "path": "/a", "value": {"items": [1]}}]


@pytest.mark.parametrize("pointer", ["/nope", "/list/1", "/list/-", "/list/00", "/text/0", "/null/x"])
def test_what_is_missing_reads_as_the_default_and_deletes_as_nothing(pointer):
    state, changes = recorded({"list": [1], "text": "abc", "null": None})
    state.delete(pointer)

    assert (state.get(pointer, "default"), changes) == ("default", [])


@pytest.mark.parametrize(
    "change",
    [
        lambda state: state.set("title", 1),
        lambda state: state.set("/a~2", 1),
        lambda state: state.set("/text/x", 1),
        lambda state: state.set("/list/5", 1),
        lambda state: state.set("", [1]),
        lambda state: state.append("/text", 1),
        lambda state: state.delete(""),
        lambda state: state.patch([{"op": "add", "path": "/new"}]),
        lambda state: state.patch([{"op": "remove", "path": "/list/0"}, {"op": "remove", "path": "/nope"}]),
        lambda state: state.patch([{"op": "add", "path": "", "value": {}}, {"op": "test", "path": "/a", "value": 1}]),
        lambda state: state.patch([{"op": "move", "from": "/list/0", "path": "/list/0/inside"}]),
        lambda state: state.patch([{"op": "test", "path": "/one", "value": True}]),
        lambda state: state.patch([{"op": "replace", "path": "/-", "value": 2}, {"op": "explode"}]),
    ],
)
def test_a_change_that_does_not_fit_raises_and_changes_nothing(change):
    document = {"list": [{}, {}], "text": "abc", "one": 1, "-": 1}
    state, changes = recorded(deepcopy(document))

    with pytest.raises(StateError):
        change(state)
    assert (state.get(), changes) == (document, [])


def test_room_that_is_freed_can_be_used_again():
    state, _ = recorded({}, state_bytes=100)
    for _ in range(200):
        state.set("/a/b", "x" * 30)
        state.append("/a/list", "y" * 30)
        state.delete("/a/list/0")
        state.delete("/a")

    state.set("/a", "x" * 80)
    with pytest.raises(LimitExceeded, match="state_bytes"):
        state.set("/b", "x" * 20)


def test_nesting_is_limited_however_it_is_built_up():
    state, _ = recorded({}, json_depth=4)
    state.set("/a/b/c", {})

    with pytest.raises(LimitExceeded, match="json_depth"):
        state.set("/a/b/c/d", {})


KEYS = ["a", "b", "0", "1", "a/b", "~", "", "é"]


def any_value(rng, depth=2):
    match rng.randrange(4 if depth else 2):
        case 2:
            return [any_value(rng, depth - 1) for _ in range(rng.randrange(3))]
        case 3:
            return {rng.choice(KEYS): any_value(rng, depth - 1) for _ in range(rng.randrange(3))}
    return rng.choice([None, 2, 2.5, True, ""])


def any_pointer(rng, value):
    """Mostly of something that is there."""
    pointer = ""
    while not pointer or rng.random() < 0.6:
        if isinstance(value, list):
            key = rng.choice([*range(len(value) + 2), "-"])
            value = value[key] if key in range(len(value)) else None
        else:
            key = rng.choice([*value, rng.choice(KEYS)] if isinstance(value, dict) else KEYS)
            value = value.get(key) if isinstance(value, dict) else None
        pointer += "/" + str(key).replace("~", "~0").replace("/", "~1")
    return pointer


@pytest.mark.parametrize("seed", range(10))
def test_random_changes_keep_a_strict_client_in_step(seed):
    rng, client = random.Random(seed), {}
    state, changes = recorded({})
    for _ in range(400):
        method, pointer, value = rng.choice(["set", "append", "delete"]), any_pointer(rng, client), any_value(rng)
        try:
            getattr(state, method)(*[pointer, value][: 1 if method == "delete" else 2])
        except StateError:
            assert changes == []
        else:
            assert len(changes) <= 1
            if method == "set" and "/-" not in pointer:
                assert state.get(pointer, "missing") == value
        while changes:
            client = jsonpatch.apply_patch(client, changes.pop())
        assert state.get() == client


@pytest.mark.parametrize("seed", range(10))
def test_random_patches_do_what_a_strict_library_does_or_nothing(seed):
    rng, client, applied = random.Random(seed), {}, 0
    state, changes = recorded({})
    for _ in range(400):
        ops = rng.choices(["add", "add", "add", "replace", "remove", "move", "copy", "test"], k=rng.randint(1, 3))
        patch = [
            {"op": op, "path": any_pointer(rng, client), "from": any_pointer(rng, client), "value": any_value(rng)}
            for op in ops
        ]
        try:
            expected = jsonpatch.apply_patch(client, deepcopy(patch))
        except (jsonpatch.JsonPatchException, JsonPointerException, TypeError, KeyError):
            with pytest.raises(StateError):
                state.patch(patch)
            assert changes == []
        else:
            state.patch(patch)
            assert len(changes) <= 1
            client, applied = jsonpatch.apply_patch(client, changes.pop() if changes else []), applied + 1
            assert client == expected
        assert state.get() == client
    assert applied > 20
