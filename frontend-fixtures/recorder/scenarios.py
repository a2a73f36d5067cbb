"""The scenarios. Each drives real Strands agents through the real app, and returns the streams that it got.

Its docstring becomes the fixture's `about`. Nothing here depends on timing: agents that work at once wait for cues.
"""

import asyncio

from pydantic import BaseModel
from strands import Agent, tool
from strands.multiagent import GraphBuilder, Swarm

from kaboo_agui import create_app, current_run
from kaboo_agui.testing import Driver, ScriptedModel, call, think

ASK_USER = {"name": "ask_user", "description": "Ask the person.", "parameters": {"type": "object"}}
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__.replace("_", "-")] = function
    return function


def agent(name, *steps, tools=(), **options):
    model = ScriptedModel(*steps)
    return Agent(name=name, description=name, model=model, tools=list(tools), callback_handler=None, **options)


def tab(factory, **options):
    app = create_app(factory, store="memory://", approve=["book_*"], tool_labels={"tides": "Reading the tide table"})
    return Driver(app, **options)


def cue(stream, type, count):
    """A part of a script that waits until the client has `count` events of this type in `stream()`."""

    async def wait(messages):
        seen = 0
        async for event in stream():
            seen += event["type"] == type
            if seen == count:
                return

    return wait


@tool
def tides(harbour: str) -> str:
    """The next high tide."""
    return f"High tide in {harbour} is at 06:10."


@tool
def book_boat(harbour: str, seats: int) -> str:
    """Book a boat."""
    return f"Booked {seats} seats from {harbour}."


@tool
def add_chart(title: str, labels: list[str], values: list[float]) -> str:
    """Put a bar chart on the canvas."""
    widget = {"id": title.lower(), "kind": "bar", "title": title, "labels": labels, "values": values}
    current_run().state.append("/kaboo_workspace/widgets", widget)
    return "The chart is on the canvas."


class Forecast(BaseModel):
    """Tomorrow's weather."""

    celsius: int
    wind: str


def lead(delegate, task, answer):
    return agent("lead", call(delegate.name, input=task), answer, tools=[delegate.as_tool()])


def researcher():
    return agent("researcher", ["I'll look it up.", call("tides", harbour="Bergen")], "It is at 06:10.", tools=[tides])


@scenario
async def chat():
    """The entry agent calls a tool and answers in Markdown. There are no cards."""
    driver = tab(lambda: agent("lead", call("tides", harbour="Bergen"), "High tide is at **06:10**.", tools=[tides]))
    return [await driver.send("When is high tide?")]


@scenario
async def reasoning():
    """The entry agent reasons before it answers."""
    driver = tab(lambda: agent("lead", [think("Tides are about twelve hours apart."), "Around 18:35."]))
    return [await driver.send("When is the tide after 06:10?")]


@scenario
async def delegate():
    """One card, with text and a labelled tool call."""
    driver = tab(lambda: lead(researcher(), "Find the high tide in Bergen.", "Leave at 06:10."))
    return [await driver.send("When should we sail?")]


@scenario
async def nested():
    """A card inside a card. The inner one ends in structured output."""

    def team():
        forecaster = agent("forecaster", call("Forecast", celsius=9, wind="calm"), structured_output_model=Forecast)
        ask = call("forecaster", input="Forecast tomorrow in Bergen.")
        planner = agent("planner", ask, "It will be calm, so go.", tools=[forecaster.as_tool()])
        return lead(planner, "Plan a boat trip.", "Tomorrow is a good day for it.")

    return [await tab(team).send("Can we sail tomorrow?")]


@scenario
async def parallel():
    """Two cards at once. Their events interleave, and the second finishes first."""

    def after(type, count):
        return cue(lambda: run, type, count)

    def team():
        look_up = [after("SUBAGENT_STARTED", 2), call("tides", harbour="Bergen")]
        tide = agent("researcher", look_up, [after("TOOL_CALL_RESULT", 2), "It is at 06:10."], tools=[tides])
        weather = agent("forecaster", [after("TOOL_CALL_RESULT", 1), "It will be calm."])
        both = [call("researcher", input="Find the high tide."), call("forecaster", input="Forecast the wind.")]
        return agent("lead", both, "Leave at 06:10, in calm weather.", tools=[tide.as_tool(), weather.as_tool()])

    run = tab(team).send("Plan tomorrow's trip.")
    return [await run]


@scenario
async def swarm():
    """A Swarm as the entry, with one handoff. Each node is a card, and the last one's text is also in the chat."""

    def team():
        handoff = call("handoff_to_agent", agent_name="editor", message="Shorten this.")
        writer = agent("writer", ["We plan to leave at about ten past six.", handoff], "Over to the editor.")
        return Swarm([writer, agent("editor", "We leave at 06:10.")])

    return [await tab(team).send("Write a note to the crew.")]


@scenario
async def graph():
    """A Graph of two nodes as the entry. Each is a card, and the end node's text is also in the chat."""

    def team():
        builder = GraphBuilder()
        builder.add_node(researcher(), "researcher")
        builder.add_node(agent("writer", "We leave at 06:10."), "writer")
        builder.add_edge("researcher", "writer")
        builder.set_max_node_executions(2)
        return builder.build()

    return [await tab(team).send("Write a note to the crew.")]


@scenario
async def canvas():
    """A delegate adds two widgets to shared state. Each call's arguments stream before its STATE_DELTA."""

    def team():
        depth = call("add_chart", title="Depth", labels=["06:00", "09:00", "12:00"], values=[1.6, 0.9, 0.3])
        wind = call("add_chart", title="Wind", labels=["06:00", "09:00", "12:00"], values=[2, 4, 7])
        designer = agent("designer", depth, wind, "Both are drawn.", tools=[add_chart])
        return lead(designer, "Chart the depth and the wind.", "The charts are on the canvas.")

    return [await tab(team).send("Show me the morning.")]


def booking_team():
    clerk = agent("clerk", call("book_boat", harbour="Bergen", seats=2), "The seats are booked.", tools=[book_boat])
    return lead(clerk, "Book two seats.", "You have two seats.")


@scenario
async def approval():
    """A delegate's tool waits for approval."""
    return [await tab(booking_team).send("Book the boat.")]


@scenario
async def approval_resumed():
    """The `approval` run, then the run that the person's approval starts."""
    driver = tab(booking_team)
    return [await driver.send("Book the boat."), await driver.approve()]


def asking_team():
    ask = call("ask_user", questions=[{"question": "Which harbour?", "options": ["Bergen", "Oslo"]}])
    return lead(agent("planner", ask, "We sail from Bergen."), "Plan a boat trip.", "The trip starts in Bergen.")


@scenario
async def question():
    """A delegate calls the frontend tool `ask_user`, and waits."""
    return [await tab(asking_team, tools=[ASK_USER]).send("Plan a trip.")]


@scenario
async def question_answered():
    """The `question` run, then the run that the person's answer starts."""
    driver = tab(asking_team, tools=[ASK_USER])
    asked = await driver.send("Plan a trip.")
    return [asked, await driver.answer(asked.pending_calls[0], {"Which harbour?": "Bergen"})]


@scenario
async def stop():
    """The person presses stop while a delegate's tool is running."""
    started = asyncio.Event()

    @tool
    async def survey(area: str) -> str:
        """Takes for ever."""
        started.set()
        await asyncio.Event().wait()

    def team():
        diver = agent("diver", ["This will take a while.", call("survey", area="North Sea")], tools=[survey])
        return lead(diver, "Survey the sea bed.", "The survey is done.")

    driver = tab(team)
    driver.send("Map the sea.")
    await started.wait()
    return [await driver.stop()]


@scenario
async def failure():
    """A delegate's model fails in mid-sentence. Then the entry agent's fails too, which ends the run."""
    down = ConnectionError("The model is down.")
    driver = tab(lambda: lead(agent("researcher", ["High tide is at", down]), "Find the high tide.", down))
    return [await driver.send("When should we sail?")]


@scenario
async def replay():
    """What `connect` sends after a reload: the two runs of `approval-resumed`, with the person's message."""
    driver = tab(booking_team)
    await driver.send("Book the boat.")
    await driver.approve()
    return [await driver.connect()]
