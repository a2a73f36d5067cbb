"""The routes around a stream: bad input, several agents, mounting and heartbeats."""

import asyncio
import json

import pytest
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.middleware import Middleware
from strands import tool
from strands.multiagent import Swarm

from kaboo_agui import create_app
from kaboo_agui.testing import Driver, call
from tests.stream.kit import agent, drive, graph
from tests.support import VERSIONS, RealClient, assert_valid

GOOD = {"threadId": "t", "runId": "r", "messages": [{"id": "u", "role": "user", "content": "Hi"}]}
AGENTS = {"sales": lambda: agent("a", "From sales."), "support": lambda: agent("b", "From support.")}


def greeter():
    return agent("lead", "Hello there.")


def events_of(response):
    return [json.loads(line[5:]) for line in response.text.split("\n\n") if line.startswith("data:")]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({key: value for key, value in GOOD.items() if key != "threadId"}, "threadId"),
        ({**GOOD, "threadId": ""}, "threadId"),
        ({**GOOD, "runId": 7}, "runId"),
        ({**GOOD, "messages": "Hi"}, "messages"),
        ({**GOOD, "messages": [None]}, "messages.0"),
        ({**GOOD, "messages": [{"id": "u", "role": "robot", "content": "Hi"}]}, "messages.0"),
        ({**GOOD, "messages": [{"id": "u", "role": "user"}]}, "content"),
        ({**GOOD, "messages": [{"id": "u", "role": "user", "content": [{"type": "binary"}]}]}, "content"),
        ({**GOOD, "tools": [{"name": "has space"}]}, "tools.0.name"),
        ({**GOOD, "tools": [{"name": "t", "parameters": "none"}]}, "tools.0.parameters"),
        ({**GOOD, "context": [{"value": "x"}]}, "context.0.description"),
        ({**GOOD, "resume": [{"interruptId": "i", "status": "maybe"}]}, "resume.0.status"),
        ([], "RunAgentInput"),
        (None, "RunAgentInput"),
    ],
)
async def test_a_body_that_is_no_run_input_gets_422_naming_the_field(body, field):
    built = []
    http = drive(lambda: built.append(True)).http
    response = await http.post(
        "agent/default/run", content=json.dumps(body), headers={"content-type": "application/json"}
    )

    assert (response.status_code, built) == (422, [])
    assert field in response.json()["error"]["message"]


@pytest.mark.parametrize("content", [b"", b'{"threadId":', b"\xff\xfe"])
async def test_a_body_that_is_no_json_gets_400(content):
    response = await drive(greeter).http.post(
        "invocations", content=content, headers={"content-type": "application/json"}
    )

    assert response.status_code == 400
    assert "not JSON" in response.json()["error"]["message"]


async def test_the_least_body_gets_an_unbuffered_event_stream():
    response = await drive(greeter).http.post("invocations", json=GOOD)

    assert response.headers["content-type"].startswith("text/event-stream")
    assert (response.headers["x-accel-buffering"], response.headers["cache-control"]) == (
        "no",
        "no-cache, no-transform",
    )
    assert "\r" not in response.text
    assert_valid(events := events_of(response))
    assert (events[0]["threadId"], events[0]["runId"], events[-1]["type"]) == ("t", "r", "RUN_FINISHED")
    assert all(isinstance(event["timestamp"], int) for event in events)


async def test_several_agents_are_listed_and_run_by_id():
    app = create_app(AGENTS, store="memory://")

    assert list((await Driver(app).http.get("info")).json()["agents"]) == ["sales", "support"]
    assert [(await Driver(app, agent=id).send("Hi")).text for id in AGENTS] == ["From sales.", "From support."]


@pytest.mark.parametrize(("more", "word"), [({}, "sales"), ({"default": greeter}, "there")])
async def test_invocations_runs_the_default_agent_or_else_the_first(more, word):
    assert word in (await drive(AGENTS | more).http.post("invocations", json=GOOD)).text


async def test_an_unknown_agent_gets_404_naming_the_known_ones():
    run = await Driver(create_app(AGENTS, store="memory://"), agent="nope").send("Hi")

    assert run.status == 404
    assert "sales, support" in run.error["message"]


@pytest.mark.parametrize("build", [greeter, lambda: Swarm([greeter()]), lambda: {"a": graph(greeter())}])
def test_an_instance_in_place_of_a_factory_is_refused_with_the_fix(build):
    with pytest.raises(TypeError, match=r"create_app\(lambda: Agent"):
        create_app(build())


@pytest.mark.parametrize("agents", [{}, {"a/b": greeter}])
def test_no_agent_or_an_id_that_is_no_path_segment_is_refused(agents):
    with pytest.raises(ValueError, match="agent"):
        create_app(agents)


async def test_a_factory_may_be_async_or_return_an_awaitable():
    async def build():
        return greeter()

    assert [(await drive(factory).send("Hi")).text for factory in (build, lambda: build())] == ["Hello there."] * 2


@pytest.mark.parametrize("host", [FastAPI, Starlette])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_real_client_talks_to_an_app_mounted_under_a_prefix(serve, host, version):
    site = host()
    site.mount("/api/agents", create_app(greeter))
    client = RealClient(f"{serve(site)}/api/agents", version=version)
    client.send("One")

    assert [message["content"] for message in client.send("Two").messages] == [
        "One",
        "Hello there.",
        "Two",
        "Hello there.",
    ]


async def test_comments_hold_the_line_while_a_tool_is_silent(monkeypatch):
    monkeypatch.setattr("kaboo_agui.server._streams.HEARTBEAT_SECONDS", 0.02)
    release, lines = asyncio.Event(), []

    @tool
    async def slow() -> str:
        """Wait."""
        await release.wait()
        return "the late result"

    http = drive(lambda: agent("lead", call("slow"), "Done.", tools=[slow])).http
    async with http.stream("POST", "invocations", json=GOOD) as response:
        async for line in response.aiter_lines():
            lines.append(line)
            if lines.count(": ping") == 2:
                release.set()

    assert any("the late result" in line for line in lines)


@pytest.mark.parametrize(
    ("option", "hint"),
    [
        ({"approve": [print]}, "names as strings"),
        ({"origins": ["app.example"]}, "needs its scheme"),
        ({"limits": {"runs": 3}}, "kaboo_agui.Limits"),
        ({"auth": {"token": "caller"}}, "bearer_tokens"),
    ],
)
def test_an_option_that_could_never_work_is_refused_at_once(option, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        create_app(lambda: None, **option)


@pytest.mark.parametrize("inside", [True, False], ids=["inside the guard", "outside it"])
async def test_the_users_middleware_sees_the_whole_stream(inside):
    def rewriting(app):
        async def call(scope, receive, send):
            await app(
                scope, receive, lambda sent: send({**sent, "body": sent.get("body", b"").replace(b"cat", b"dog")})
            )

        return call

    app = create_app(lambda: agent("lead", "A cat."), store="memory://")
    app.user_middleware.insert(len(app.user_middleware) if inside else 0, Middleware(rewriting))

    assert (await Driver(app).send("Go")).text == "A dog."
