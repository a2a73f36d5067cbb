"""The agents under trial. The user's last message tells their scripted model what to do.

say N [PACE]   N words, PACE seconds apart        pay NAME   a gated call by a delegate, noted in a ledger
fill N         N characters into shared state     fan N      N delegates at once
dig N          a chain of N delegates             flood N    N events of 1 MB
recall         every user message that it has     wait       nothing, for ten minutes
hold NAME      a tool that changes state, waits until the file NAME exists, and changes it again
"""

from __future__ import annotations

import asyncio
from pathlib import Path

from strands import Agent, tool
from strands.types.content import Messages

from kaboo_agui import current_run
from kaboo_agui.testing import ScriptedModel, Step, call


def words(count: int) -> str:
    return "".join(f"w{number} " for number in range(count))


@tool
async def pay(name: str) -> str:
    """Note a payment in the ledger."""
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{name}\n")
    await asyncio.sleep(0.05)  # A kill can land between the effect and its record in the store.
    return "paid"


@tool
async def fill(size: int) -> str:
    """Put rows into the shared state."""
    current_run().state.set("/rows", [{"text": "x" * 88} for _ in range(size // 100)])
    return "filled"


@tool
async def dig(depth: int) -> str:
    """Delegate to an agent, which does so again."""
    steps = [call("dig", depth=depth - 1)] if depth > 1 else []
    return str(await _agent("digger", ScriptedModel(*steps, "dug"), [dig]).invoke_async("dig"))


@tool
async def flood(count: int) -> str:
    """Send large events."""
    for _ in range(count):
        current_run().emit("flood", "x" * 1_000_000)
        await asyncio.sleep(0.002)
    return "flooded"


@tool
async def hold(name: str) -> str:
    """Wait for a file."""
    current_run().state.append("/steps", "held")
    while not Path(name).exists():
        await asyncio.sleep(0.02)
    current_run().state.append("/steps", "released")
    return "released"


@tool
async def clerk(name: str) -> str:
    """Have a delegate pay."""
    return str(await _agent("clerk", ScriptedModel(call("pay", name=name), "settled"), [pay]).invoke_async(name))


def _agent(name: str, model: ScriptedModel, tools: list[object]) -> Agent:
    return Agent(name=name, model=model, tools=tools, context_manager=False, callback_handler=None)


def team() -> Agent:
    async def first_reply(messages: Messages) -> Step:
        said = [block["text"] for m in messages if m["role"] == "user" for block in m["content"] if "text" in block]
        match said[-1].split(maxsplit=3) if said else []:
            case ["say", count, *rest] if count.isdecimal():
                model.pace = float(rest[0]) if rest else 0
                return words(int(count))
            case ["pay", name]:
                return call("clerk", name=name)
            case ["fill", size]:
                return call("fill", size=int(size))
            case ["fan", count]:
                return [call("dig", depth=1) for _ in range(int(count))]
            case ["dig", depth]:
                return call("dig", depth=int(depth))
            case ["flood", count]:
                return call("flood", count=int(count))
            case ["hold", name]:
                return ["Holding on.", call("hold", name=name)]
            case ["recall"]:
                return "\n".join(said)
            case ["wait"]:
                await asyncio.sleep(600)
        return "Hello."

    model = ScriptedModel(first_reply, "Done.")
    return _agent("lead", model, [clerk, fill, dig, flood, hold])
