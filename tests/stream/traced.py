"""Runs a team under OpenTelemetry's SDK and prints what it saw. A process can set its tracer provider only once."""

import asyncio
import json
import logging
from logging.handlers import BufferingHandler

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from strands import tool

from kaboo_agui.testing import call
from tests.stream.kit import add, agent, drive, graph, listener

exporter = InMemorySpanExporter()


def team(last="It is three.", **options):
    @tool
    def work() -> str:
        """Work."""
        return str(graph(agent("inner", call("add", a=1, b=2).with_id("c3"), last, tools=[add]))("x"))

    aide = agent("aide", call("work").with_id("c2"), "I did the work.", tools=[work])
    return agent("lead", call("aide", input="x").with_id("c1"), "All is done.", tools=[aide], **options)


def take_spans():
    spans = exporter.get_finished_spans()
    exporter.clear()
    names = {span.context.span_id: span.name for span in spans}
    return [
        {
            "name": span.name,
            "parent": names.get(span.parent.span_id) if span.parent else None,
            "trace": trace.format_trace_id(span.context.trace_id),
            "keys": sorted(span.attributes),
            "model": {key: value for key, value in span.attributes.items() if key.endswith(("model", "tokens"))},
        }
        for span in spans
    ]


async def hang(_):
    await asyncio.Event().wait()


async def main():
    provider, log = TracerProvider(), BufferingHandler(1000)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    await team().invoke_async("Go")
    seen = {"alone": take_spans(), "served": []}
    logging.getLogger("opentelemetry").addHandler(log)
    for driver in (drive(team), drive(lambda: team(callback_handler=listener))):
        run = await driver.send("Go")
        seen["served"].append({"spans": take_spans(), "activity": run.activity.asdict()})
    for factory in (
        lambda: team(["Working", hang]),
        lambda: agent("lead", ["Working", hang], callback_handler=listener),
    ):
        driver = drive(factory)
        await driver.send("Go").until("TEXT_MESSAGE_CONTENT")
        await driver.stop()
    return seen, log


if __name__ == "__main__":
    seen, log = asyncio.run(main())
    print(json.dumps({**seen, "log": [record.getMessage() for record in log.buffer]}))
