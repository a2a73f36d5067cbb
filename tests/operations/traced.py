"""Prints the spans of a whole, a stopped and a failed run. A tracer provider can be set only once in a process."""

import asyncio

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks.trials.team import team
from kaboo_agui import create_app
from tests.operations.helpers import tab


async def main():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    driver = tab(create_app(team, store="memory://"))
    await driver.send("dig 2")
    await driver.send("say 5000 0.01").until("TEXT_MESSAGE_CONTENT")
    await driver.stop()
    await driver.send("fill nonsense")
    print(f"[{','.join(span.to_json() for span in exporter.get_finished_spans())}]")


if __name__ == "__main__":
    asyncio.run(main())
