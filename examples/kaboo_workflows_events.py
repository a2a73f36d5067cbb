"""kaboo-workflows' own event queue, feeding the AG-UI converter.

It needs Python 3.12 or later:

    pip install kaboo-workflows
    python examples/kaboo_workflows_events.py
"""

import asyncio
import json

from strands import Agent

from kaboo_agui.converters import AGUIStreamConverter
from kaboo_agui.testing import ScriptedModel, call


async def agui_events(queue, entry_agent_name):
    """AG-UI events for all that the queue gives, until it is closed."""
    converter = AGUIStreamConverter(thread_id="thread-1", run_id="run-1", entry_agent_name=entry_agent_name)
    while (event := await queue.get()) is not None:
        for chunk in converter.convert(event):
            yield chunk


async def main():
    from kaboo_workflows import make_event_queue

    analyst = Agent(name="analyst", description="Knows the figures", model=ScriptedModel("Sales rose by 4%."))
    script = ScriptedModel(call("analyst", input="How did sales do?"), "They rose by 4%.")
    lead = Agent(name="lead", model=script, tools=[analyst.as_tool()])
    queue = make_event_queue({"lead": lead, "analyst": analyst}, entry_name="lead")

    async def run():
        try:
            await lead.invoke_async("How are we doing?")
        finally:
            await queue.close()

    running = asyncio.create_task(run())
    async for event in agui_events(queue, "lead"):
        print(json.dumps(event))
    await running


if __name__ == "__main__":
    asyncio.run(main())
