"""The rows of the table, and which servers can do each one's job."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from . import steps
from .server import ALL, OURS, STRANDS, WORKFLOWS


@dataclass
class Case:
    name: str
    unit: str
    sizes: tuple[int, ...]
    prepare: steps.Prepare
    servers: tuple[str, ...] = ALL
    in_server: bool = True
    """Otherwise the CPU is this process's and its children's."""


def command(name: str, arguments: dict[str, list[str]]) -> Case:
    return Case(name, "", (0,), steps.python(arguments), tuple(arguments), in_server=False)


TOKENS, TURNS = (20, 2000, 200_000), (20, 200, 2000)
FILES, STATES = (1_000_000, 10_000_000), (500_000, 5_000_000)
CASES = [
    Case("`/run`", "tokens", TOKENS, steps.tokens("solo")),
    Case("OpenAI route", "tokens", TOKENS, steps.openai, (OURS, WORKFLOWS)),
    Case("NDJSON", "tokens", TOKENS, steps.ndjson, (OURS, WORKFLOWS)),
    Case("WebSocket", "tokens", TOKENS, steps.websocket, (OURS,)),
    Case("`stream_events`", "tokens", TOKENS, steps.library("stream_events"), (OURS, WORKFLOWS)),
    Case("`ask`", "tokens", TOKENS, steps.library("ask"), (OURS,)),
    Case("Strands alone", "tokens", TOKENS, steps.library("alone"), (OURS,)),
    Case("Default callback handler", "tokens", TOKENS, steps.tokens("printing")),
    Case("Hooks", "tokens", TOKENS, steps.tokens("hooked")),
    Case("Reasoning", "tokens", TOKENS, steps.reasoning),
    # kaboo-workflows overwrites an agent's callback handler.
    Case("A listener (plain path)", "tokens", TOKENS, steps.tokens("listened"), (OURS, STRANDS)),
    Case("Many tools", "tools", (5, 50), steps.tools),
    Case("Swarm", "nodes", (2, 20), steps.team("swarm")),
    Case("Graph", "nodes", (2, 20), steps.team("graph")),
    Case("Nested delegates", "levels", (1, 5, 15), steps.team("deep", leads=1)),
    Case("Delegates at once", "agents", (5, 50), steps.team("fan", leads=1)),
    Case("Tool result", "bytes", (100_000, 1_000_000), steps.tool_result),
    Case("A turn after an attachment", "bytes", FILES, steps.attachment),
    Case("A turn after an attachment, with the whole list", "bytes", FILES, partial(steps.attachment, whole=True)),
    Case("Ten small changes to a state that the server holds", "bytes", STATES, steps.state, (OURS,)),
    Case("Ten small changes to a state that the client sends", "bytes", STATES, partial(steps.state, whole=True)),
    Case("`/connect`", "turns", TURNS, steps.replay, (OURS,)),
    Case("A turn, only the new message", "turns", TURNS, steps.turn, (OURS,)),
    Case("A turn, with the whole list", "turns", TURNS, partial(steps.turn, whole=True)),
    Case("Pause and resume, with the whole list", "turns", (1, 200), steps.resume),
    Case("Thread list (SQLite only)", "threads", (1000, 100_000), steps.thread_list, (OURS,)),
    Case("`fold`", "cards", (5, 50), steps.folding, (OURS,), in_server=False),
    command(
        "`--help`",
        {
            OURS: ["-m", "kaboo_agui", "--help"],
            WORKFLOWS: ["-c", "from kaboo_workflows.cli import main; main()", "--help"],
        },
    ),
    command(
        "Start-up: importing the server",
        {
            OURS: ["-c", "from kaboo_agui import create_app"],
            STRANDS: ["-c", "from ag_ui_strands import StrandsAgent, create_strands_app"],
            WORKFLOWS: ["-c", "from kaboo_workflows.adapters import create_agui_app"],
        },
    ),
    command("Start-up: importing Strands alone", {OURS: ["-c", "import strands"]}),
]
