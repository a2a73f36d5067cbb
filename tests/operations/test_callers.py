"""Auth stands before every route, and what a caller has is theirs alone."""

import asyncio
import re

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from strands import Agent
from websockets import InvalidStatus
from websockets.asyncio.client import connect

from kaboo_agui import current_run
from kaboo_agui.testing import Driver, ScriptedModel
from tests.operations.helpers import CHAT, JSON, by_header, held, payments, release, run_input, socket_url, tab


def requests_for_each_route(app):
    for route in app.routes:
        if isinstance(route, Route):
            path = re.sub(r"{.*?}", "default", route.path.replace("{name}", "main.js"))
            yield from ((method, path) for method in route.methods)


@pytest.mark.parametrize("prefix", ["", "/api"])
async def test_only_ping_and_the_playgrounds_files_are_open(make_app, prefix):
    app = make_app(auth=by_header, playground=True)
    http = Driver(Starlette(routes=[Mount(prefix, app)]) if prefix else app).http
    await http.get(f"{prefix}/ping")
    tricks = [("GET", "/playground/%2e%2e/threads"), ("GET", "/ping/x"), ("POST", "/ping"), ("OPTIONS", "/info")]

    statuses = {
        (method, path): (await http.request(method, prefix + path, content=b"{broken", headers=JSON)).status_code
        for method, path in [*requests_for_each_route(app), *tricks]
    }

    assert {("POST", "/v1/chat/completions"), ("POST", "/agent/default/events")} < statuses.keys()
    assert statuses.pop(tricks[0]) == 404
    assert {key: status for key, status in statuses.items() if status != 401} == {
        (method, path): 200 for method in ("GET", "HEAD") for path in ("/ping", "/", "/playground/main.js")
    }


async def test_the_refusal_comes_before_the_body(served_app):
    reader, writer = await asyncio.open_connection(*served_app(auth=by_header).removeprefix("http://").split(":"))

    writer.write(b"POST /invocations HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n")
    head = await reader.readuntil(b"\r\n\r\n")
    writer.close()

    assert head.startswith(b"HTTP/1.1 401") and b"www-authenticate: Bearer" in head


async def test_a_preflight_needs_no_credentials_and_a_page_can_read_the_refusal(make_app):
    http, origin = Driver(make_app(auth=by_header)).http, {"origin": "http://localhost:5173"}
    asks = {"access-control-request-method": "DELETE", "access-control-request-headers": "authorization"}

    preflight = await http.options("threads/thread", headers=origin | asks)
    refusal = await http.delete("threads/thread", headers=origin)

    assert (preflight.status_code, preflight.headers["access-control-allow-headers"]) == (200, "authorization")
    assert (refusal.status_code, refusal.headers["access-control-allow-origin"]) == (401, origin["origin"])


async def test_each_kind_of_run_knows_its_caller(served_app):
    def greeter():
        return Agent(model=ScriptedModel(f"dear-{current_run().caller}"), callback_handler=None)

    url = served_app(agents=greeter, auth=by_header)
    http = tab(url, caller="ann").http
    bodies = {path: run_input() for path in ("invocations", "agent/default/run", "agent/default/events")}

    for path, body in {**bodies, "v1/chat/completions": CHAT}.items():
        assert "dear-ann" in (await http.post(path, json=body)).text
    async with connect(socket_url(url), additional_headers={"x-caller": "bob"}, proxy=None) as socket:
        await socket.send('{"prompt": "hi"}')
        assert "dear-bob" in await socket.recv() + await socket.recv()
    with pytest.raises(InvalidStatus, match="401"):
        await connect(socket_url(url), proxy=None)


class AsyncCallable:
    async def __call__(self, connection):
        return "ann"


def failing(connection):
    raise RuntimeError("hunter2")


@pytest.mark.parametrize(
    ("auth", "status"),
    [
        pytest.param(AsyncCallable(), 200, id="an object with an async call"),
        pytest.param(lambda _: "", 401, id="empty"),
        pytest.param(lambda _: False, 401, id="false"),
        pytest.param(lambda _: "ann\x00", 401, id="control character"),
        pytest.param(lambda _: "ann\ud800", 401, id="lone surrogate"),
        pytest.param(lambda _: "x" * 257, 401, id="too long"),
        pytest.param(lambda _: True, 500, id="true"),
        pytest.param(failing, 500, id="raises"),
    ],
)
async def test_only_a_clear_id_lets_a_caller_in(make_app, auth, status):
    response = await Driver(make_app(auth=auth)).http.get("threads")

    assert response.status_code == status
    assert "hunter2" not in response.text


async def test_another_caller_neither_sees_nor_touches_a_thread(make_app, store_url):
    app = make_app(store_url, auth=by_header)
    live, paused = await held(tab(app, "live", "ann")), tab(app, "paused", "ann")
    (pause,) = (await paused.send("pay rent")).interrupts
    bob = tab(app, "paused", "bob")
    answer = {"interruptId": pause["id"], "status": "resolved", "payload": {"status": "approved"}}

    assert (await bob.http.get("threads")).json()["threads"] == []
    assert (await bob.run(resume=[answer])).error["code"] == "UNKNOWN_INTERRUPT"
    for thread in ("live", "paused"):
        assert (await tab(app, thread, "bob").connect()).events == []
        assert (await bob.http.post(f"agent/default/stop/{thread}")).json() == {"stopped": False}
        assert (await bob.http.patch(f"threads/{thread}", json={"name": "Mine"})).status_code == 404
        assert (await bob.http.post(f"threads/{thread}/archive")).status_code == 404
        own = await tab(app, thread, "bob").send("recall")
        assert (own.text, own.state) == ("recall", {})
        await bob.http.delete(f"threads/{thread}")
    release()

    assert ((await live).error, payments()) == (None, [])
    assert [thread["name"] for thread in (await paused.http.get("threads")).json()["threads"]] == [
        "pay rent",
        "hold go",
    ]
    assert ((await paused.approve()).text, payments()) == ("Done.", ["rent"])


async def test_a_grant_is_its_callers_alone(make_app, store_url):
    app = make_app(store_url, auth=by_header)
    ann, bob = tab(app, caller="ann"), tab(app, caller="bob")
    await ann.send("pay first")
    await ann.approve(scope="always")

    assert (await bob.send("pay bob")).interrupts
    assert (await bob.http.get("grants")).json() == {"grants": []}
    assert (await bob.http.delete("grants/default/pay")).status_code == 404
    await tab(app, "other", "ann").send("pay second")
    assert (await ann.http.delete("grants/default/pay")).status_code == 204
    assert (await ann.send("pay third")).interrupts
    assert payments() == ["first", "second"]
