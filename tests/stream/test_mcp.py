"""MCP tools, from a real server process."""

import asyncio
import functools
import gc
import sys
from pathlib import Path

import psutil
import pytest
from mcp import StdioServerParameters, stdio_client
from strands.tools.mcp import MCPClient

from kaboo_agui.testing import call
from tests.stream.kit import SECRET, agent, card, graph, results, run_once, wire


@pytest.fixture
def new_client():
    server = StdioServerParameters(command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py"))])
    made = []

    def new():
        made.append(MCPClient(lambda: stdio_client(server)))
        return made[-1]

    yield new
    for client in made:
        client.stop(None, None, None)


def asker(*tools):
    return agent("asker", call("pid"), "Done.", tools=list(tools))


async def served_by(factory):
    run = await run_once(factory)
    gc.collect()  # Strands lets go of a client when its agent is collected.
    [pid] = [int(content) for name, content, _ in results(run) if name == "pid"]
    return pid


async def ended(pid):
    for _ in range(500):
        if not psutil.pid_exists(pid):
            return True
        await asyncio.sleep(0.02)
    return False


async def test_results_and_meant_errors_are_shown_and_exceptions_are_not(new_client):
    calls = [call("pid"), call("refuse"), call("crash")]
    run = await run_once(lambda: graph(agent("node", calls, "Done.", tools=[new_client()])))

    rows = card(run, "node")["tools"]
    assert [row["status"] for row in rows] == ["success", "error", "error"]
    assert rows[1]["error"] == "No seats left"
    assert SECRET not in wire(run)


async def test_a_shared_client_stays_connected_from_run_to_run(new_client):
    shared = new_client()

    def team():
        return agent("lead", call("asker", input="x"), "Done.", tools=[asker(shared)])

    assert await served_by(team) == await served_by(team)


async def test_a_client_that_the_user_connected_is_left_open(new_client):
    with new_client() as client:
        tools = client.list_tools_sync()

        assert await served_by(lambda: asker(*tools)) == await served_by(lambda: asker(*tools))


async def test_a_client_made_in_the_factory_is_closed_with_its_run(new_client):
    kept = []

    def team():
        kept.append(asker(new_client()))
        return kept[-1]

    first, second = await served_by(team), await served_by(team)

    assert first != second
    assert await ended(first)
    assert await ended(second)


async def test_a_client_is_closed_when_its_factory_fails_afterwards(new_client):
    kept = []

    def team():
        kept.append(asker(client := new_client()))
        kept.append(int(client.call_tool_sync("id", "pid")["content"][0]["text"]))
        raise RuntimeError("down")

    assert (await run_once(team)).error["code"] == "FACTORY_FAILED"
    assert await ended(kept[1])


@pytest.mark.parametrize("wait", [True, False], ids=["once closed", "while closing"])
async def test_a_client_that_the_factory_makes_once_and_keeps_goes_on_working(new_client, wait):
    client = functools.cache(new_client)
    first = await served_by(lambda: asker(client()))
    if wait:
        assert await ended(first)

    assert await served_by(lambda: asker(client())) == await served_by(lambda: asker(client()))
