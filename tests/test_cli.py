import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import jwt
import psutil
import pytest

from kaboo_agui import create_app
from kaboo_agui.cli import main
from kaboo_agui.demo import PROMPTS, team
from kaboo_agui.testing import Driver, call
from tests.support import RealClient, assert_valid, cards
from tests.support.provider import Provider

TEAMS = """
from starlette.applications import Starlette
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount
from strands import Agent, tool
from kaboo_agui import Limits, create_app
from kaboo_agui.testing import ScriptedModel, call

@tool
def pay() -> str:
    "Pay."
    return "paid"

def payer():
    return Agent(model=ScriptedModel(call("pay"), "Paid."), tools=[pay], callback_handler=None)

def broken():
    raise RuntimeError("inner detail")

def noisy():
    import logging
    logging.getLogger("strands").warning("raw_input=<%s>", chr(27) + "[2J" + chr(10) + "forged line")
    return payer()

instance = payer()
both = {"default": payer, "broken": broken}
mounted = Starlette(routes=[Mount("/agents", GZipMiddleware(create_app(payer)))])
guarded = create_app(payer, auth=lambda connection: "user-1")
foreign = Starlette()
slow = create_app(lambda: Agent(model=ScriptedModel("word " * 999, pace=0.1)), limits=Limits(shutdown_seconds=0.2))
slow_mounted = Starlette(routes=[Mount("", slow)])
"""


@pytest.fixture(autouse=True)
def teams(own_folder):
    Path("teams.py").write_text(TEAMS)


@pytest.fixture
def command(monkeypatch, capsys):
    """Run a command that ends by itself, and give its exit code (a message, if it failed) and its output."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("kaboo_agui.cli._serve._start_logging", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kaboo-agui", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().out

    yield run
    sys.modules.pop("teams", None)


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False)


def test_help_does_not_load_the_server():
    ran = subprocess.run([sys.executable, "-X", "importtime", "-m", "kaboo_agui", "--help"], capture_output=True)
    assert all(name in ran.stdout for name in (b"demo", b"serve", b"chat", b"prune"))
    assert not [name for name in (b"strands", b"starlette", b"pydantic", b"uvicorn") if name in ran.stderr]


@pytest.mark.parametrize(
    ("line", "environment", "complaint"),
    [
        ("serve teams", {}, "module:name or file.py:name"),
        ("serve nowhere.py:app", {}, "no file nowhere.py"),
        ("serve nowhere:app", {}, "No module named 'nowhere'"),
        ("serve teams:nothing", {}, "teams has no 'nothing'"),
        ("serve failing.py:app", {}, "failing.py, line 2"),
        ("serve teams:instance", {}, "lambda"),
        ("serve teams:foreign", {}, "create_app"),
        ("chat teams:nothing", {}, "teams has no 'nothing'"),
        ("serve teams:payer --host 0.0.0.0", {}, "--no-auth"),
        ("demo --host 0.0.0.0", {}, "--no-auth"),
        ("serve teams:payer --store mysql://db", {}, "sqlite"),
        ("serve teams:payer --store sqlite:///teams.py", {}, "teams.py"),
        ("serve teams:payer --store memory:// --workers 2", {}, "memory://"),
        ("serve teams:payer --workers 2", {"KABOO_AGUI_STORE": "memory://"}, "memory://"),
        ("serve teams:payer", {"KABOO_AGUI_TOKENS": ""}, "CALLER:TOKEN"),
        ("serve teams:payer", {"KABOO_AGUI_TOKENS": "a:t,b:t"}, "no token twice"),
        ("serve teams:payer", {"KABOO_AGUI_JWT_SECRET": "short"}, "32 bytes"),
        ("serve teams:payer", {"KABOO_AGUI_TOKENS": "a:t", "KABOO_AGUI_JWT_SECRET": "s"}, "only one"),
        ("serve teams:guarded", {"KABOO_AGUI_TOKENS": "a:t"}, "keep one"),
        ("demo --model gpt", {}, "PROVIDER:ID"),
        ("demo --model-url http://127.0.0.1:1", {}, "needs --model"),
        ("prune --older-than 1 --store sqlite:///teams.py", {}, "teams.py"),
    ],
)
def test_a_mistake_gets_one_line(command, monkeypatch, line, environment, complaint):
    Path("failing.py").write_text("import os\nraise KeyError('two\\nlines')")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    message, output = command(*line.split(), *(["--port", "0"] if line.startswith(("serve", "demo")) else []))
    assert complaint in message
    assert "\n" not in message
    assert (output, Path("teams.py").read_text()) == ("", TEAMS)


def test_a_busy_port_gets_one_line(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message, _ = command("serve", "teams:payer", "--port", str(port))
    assert f"Cannot listen on 127.0.0.1:{port}" in message
    assert not Path("kaboo-agui.db").exists()


async def test_serve_is_guarded_by_default(spawn):
    server = spawn("serve", "teams.py:both", "--approve", "pay", "--origin", "https://app.example")
    assert server.url in server.log
    assert [link.laddr.ip for link in psutil.Process(server.process.pid).net_connections() if not link.raddr] == [
        "127.0.0.1"
    ]
    assert "text/html" in get(server.url).headers["content-type"]
    assert get(f"{server.url}/info", host="localhost:1").is_success
    assert get(f"{server.url}/info", host="other.example").is_client_error
    assert get(f"{server.url}/info", origin="https://app.example").headers["access-control-allow-origin"]
    assert get(f"{server.url}/info").json()["threadEndpoints"]["list"] is False
    assert len((await Driver(server.url).send("Pay")).interrupts) == 1
    assert "inner detail" not in (await Driver(server.url, agent="broken").send("Go")).error["message"]
    assert "inner detail" in server.log


async def test_dev_shows_errors_and_lists_threads(spawn):
    server = spawn("serve", "teams:both", "--dev", "--allow-host", "app.example")
    driver = Driver(server.url, agent="broken", headers={"host": "app.example"})
    assert "inner detail" in (await driver.send("Go")).error["message"]
    threads = (await driver.http.get("threads?agentId=broken")).json()["threads"]
    assert [thread["id"] for thread in threads] == [driver.thread_id]


async def test_text_in_another_librarys_log_line_stays_text(spawn):
    server = spawn("serve", "teams:noisy")
    await Driver(server.url).send("Go")
    assert "raw_input=<[2J\n forged line>" in server.log


async def test_options_and_jwt_reach_a_mounted_app(spawn):
    secret = "s" * 32
    server = spawn("serve", "teams:mounted", "--approve", "pay", env={"KABOO_AGUI_JWT_SECRET": secret})
    url = f"{server.url}/agents"
    assert f"under {url}/" in server.log
    token = jwt.encode({"sub": "user-1", "exp": time.time() + 60}, jwt.Key.load(secret, "HS256"))
    assert (await Driver(url).send("Pay")).status == 401
    assert (await Driver(url, headers={"authorization": f"Bearer {token}"}).send("Pay")).interrupts


async def test_workers_share_the_options_and_end_on_sigterm(spawn):
    server = spawn("serve", "teams.py:payer", "--workers", 2, "--approve", "pay", env={"KABOO_AGUI_TOKENS": "a:t:1"})
    driver = Driver(server.url, headers={"authorization": "Bearer t:1"})
    for _ in range(4):
        assert (await Driver(server.url).send("Pay")).status == 401
        await driver.send("Pay")
        assert (await driver.approve()).text == "Paid."
    workers = [child for child in psutil.Process(server.process.pid).children() if "spawn_main" in str(child.cmdline())]
    assert len(workers) == 2
    assert server.terminate() == 0
    assert not any(worker.is_running() for worker in workers)


@pytest.mark.parametrize("target", ["teams:slow", "teams:slow_mounted"])
async def test_sigterm_ends_a_live_run_properly(spawn, target):
    server = spawn("serve", target)
    run = Driver(server.url).send("Go")
    await run.until("TEXT_MESSAGE_CONTENT")
    server.terminate()
    assert_valid(await run)
    assert "Traceback" not in server.log


def test_the_demo_serves_the_real_client_and_leaves_no_file(spawn):
    server = spawn("demo", env={"KABOO_AGUI_STORE": "sqlite:///production.db"})
    reply = RealClient(server.url).send(PROMPTS[0])
    assert len([event for event in reply.events if event["type"] == "SUBAGENT_FINISHED"]) == 3
    assert len(reply.state["kaboo_workspace"]["widgets"]) == 6
    assert "scripted" in server.log
    assert os.listdir() == ["teams.py"]


async def test_the_demo_resumes_after_a_kill_with_a_store(spawn):
    server = spawn("demo", "--store", "sqlite:///demo.db")
    driver = Driver(server.url)
    await driver.send(PROMPTS[1])
    server.kill()
    server.start()
    await driver.connect()
    assert "Accepted" in (await driver.approve()).text


async def test_the_demo_runs_on_strands_own_openai_model(spawn, serve):
    def reply(body):
        last, tools = body["messages"][-1], {tool["function"]["name"] for tool in body["tools"]}
        if last["role"] == "tool":
            return "Done."
        return call("analyst", input="Show it") if "analyst" in tools else call("add_metric", title="Orders", value=7)

    provider = Provider(reply)
    url = spawn("demo", "--model", "openai:small", "--model-url", serve(provider), env={"OPENAI_API_KEY": ""}).url
    run = await Driver(url).send("Show the orders")
    assert (run.text, cards(run)) == ("Done.", {"analyst": "completed"})
    assert run.state["kaboo_workspace"]["widgets"] == [
        {"id": "orders", "kind": "metric", "title": "Orders", "value": 7}
    ]
    assert sum(usage["totalTokens"] for usage in run.events[-1]["usage"]) == 4 * 15
    assert [request["model"] for request in provider.requests] == ["small"] * 4
    assert len({request["port"] for request in provider.requests}) == 1
    assert_valid(run)


def test_prune_makes_no_store_of_a_mistyped_path(command, tmp_path):
    message, _ = command("prune", "--older-than", "1", "--store", "sqlite:///typo.db")
    assert "There is no store at" in message
    assert not (tmp_path / "typo.db").exists()


def test_prune_deletes_only_old_threads(command, serve):
    url = serve(create_app(team))
    client = RealClient(url)
    client.send("Hello")
    assert command("prune", "--older-than", "1") == (0, "Deleted 0 threads.\n")
    assert command("prune", "--older-than", "0") == (0, "Deleted 1 thread.\n")
