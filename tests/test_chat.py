import os
import pty
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import ROOT

TEAM = '''
import asyncio, logging, sys
from pydantic import BaseModel
from strands import Agent, ToolContext, tool
from kaboo_agui import create_app
from kaboo_agui.testing import ScriptedModel, call

logging.basicConfig()
HOSTILE = "safe\\x1b]0;title\\x07\\x9b\\x08 [bold]words"

@tool
def pay(amount: int) -> str:
    """Pay."""
    with open("paid", "a") as file:
        print(amount, file=file)
    return "Paid"

@tool
async def wait() -> str:
    """Wait."""
    await asyncio.sleep(60)

@tool
def shout() -> dict:
    """Shout."""
    print(HOSTILE)
    print(HOSTILE, file=sys.stderr)
    logging.warning(HOSTILE)
    return {"status": "error", "content": [{"text": HOSTILE}]}

@tool(context=True)
def choose(tool_context: ToolContext) -> str:
    """Choose."""
    return str(tool_context.interrupt("choose", reason={"type": "choice", "message": "How many?"}) + 1)

def result(messages):
    return messages[-1]["content"][0]["toolResult"]["content"][0]["text"]

def reply(messages):
    return {
        "pay": call("clerk", input="pay"),
        "wait": call("clerk", input="wait"),
        "shout": [HOSTILE, call("shout")],
        "choose": call("choose"),
        "fail": RuntimeError("no quota"),
        "long": "word " * 100 + "end.",
    }.get(messages[-1]["content"][0]["text"], f"Message {len(messages)}.")

def team():
    task = lambda messages: call("pay", amount=5) if messages[-1]["content"][0]["text"] == "pay" else call("wait")
    clerk = Agent(name="clerk", model=ScriptedModel(["Inner talk", task], result), tools=[pay, wait])
    return Agent(name="lead", model=ScriptedModel(reply, result), tools=[clerk.as_tool(), shout, choose])

class City(BaseModel):
    name: str

def locator():
    return Agent(model=ScriptedModel(call("City", name="Oslo")), structured_output_model=City)

app = create_app({"first": lambda: Agent(model=ScriptedModel("First")), "team": team}, approve=["pay"])
'''
ENV = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm", "COLUMNS": "60", "LINES": "24"}
COMMAND = [sys.executable, "-m", "kaboo_agui", "chat"]


@pytest.fixture(autouse=True)
def team_file(own_folder):
    Path("team.py").write_text(TEAM)


def piped(lines, *arguments):
    return subprocess.run([*COMMAND, *arguments], input=lines, env=ENV, capture_output=True, text=True)


class Terminal:
    def __init__(self, *arguments):
        self._fd, child = pty.openpty()
        self.process = subprocess.Popen([*COMMAND, *arguments], stdin=child, stdout=child, stderr=child, env=ENV)
        os.close(child)
        self.raw, self._seen = b"", 0

    def type(self, text):
        os.write(self._fd, text.encode())

    def expect(self, text):
        """All that was drawn since the last call, up to `text`, without styles."""
        deadline = time.monotonic() + 60
        while True:
            drawn = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", self.raw.decode(errors="ignore"))[self._seen :]
            if text in drawn:
                self._seen += drawn.index(text) + len(text)
                return drawn[: drawn.index(text)]
            assert select.select([self._fd], [], [], max(deadline - time.monotonic(), 0))[0], drawn
            self.raw += os.read(self._fd, 65536)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._fd)


@pytest.fixture
def terminal():
    terminal = Terminal("team.py:team", "--approve", "pay")
    yield terminal
    terminal.close()


def test_piped_lines_are_the_turns_of_one_conversation_in_plain_text():
    done = piped("one\n\ntwo\nshout\n", "team.py:team")
    assert done.stdout == "Message 1.\nMessage 3.\n" + "safe]0;title [bold]words\n" * 2
    assert "✗ shout" in done.stderr
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", done.stderr)
    assert done.returncode == 0
    assert not list(Path().glob("*.db"))


def test_structured_output_is_the_answer():
    assert piped("Where?\n", "team.py:locator").stdout == '{"name":"Oslo"}\n'


def test_only_a_clear_yes_runs_a_gated_tool():
    done = piped("pay\nyesterday\npay\ny\nchoose\n41\npay\n", "team.py:app", "--agent", "team")
    denied, approved, chosen = done.stdout.splitlines()
    assert denied.startswith("Declined") and denied.endswith("yesterday")
    assert (approved, chosen) == ("Paid", "42")
    assert Path("paid").read_text() == "5\n"
    assert re.findall("└─ (.) pay", done.stderr) == ["■", "✓", "■"]


def test_a_failure_is_shown_and_the_chat_goes_on():
    done = piped("fail\nagain\n", "team.py:team")
    assert re.search(r"^Error: .*no quota", done.stderr, re.MULTILINE)
    assert (done.stdout, done.returncode) == ("Message 3.\n", 1)


def test_an_unknown_agent_is_one_line():
    done = piped("", "team.py:app", "--agent", "nobody")
    assert done.stderr == "kaboo-agui: There is no agent 'nobody'. The agents are: first, team\n"


def test_in_a_terminal(terminal):
    terminal.expect("> ")
    terminal.type("wait\n")
    assert "● clerk" in terminal.expect("└─ ● wait")
    terminal.process.send_signal(signal.SIGINT)
    assert "■ clerk" in terminal.expect("Stopped.")

    terminal.expect("> ")
    terminal.type("pay\n")
    assert '"amount": 5' in terminal.expect("Allow it?")
    terminal.type("a\n")
    terminal.expect("> ")
    terminal.type("pay\n")
    assert "└─ ✓ pay" in terminal.expect("> ")
    assert Path("paid").read_text() == "5\n5\n"

    terminal.type("long\n")
    assert max(map(len, terminal.expect("end.").splitlines())) < 60
    terminal.expect("> ")
    terminal.type("shout\n")
    assert "[bold]words" in terminal.expect("> ")
    assert not re.search(b"\x1b]|\x07|\xc2\x9b|\x08", terminal.raw)

    terminal.type("\x04")
    assert terminal.process.wait(30) == 0
