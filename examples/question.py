"""A delegate asks the person a question.

Run it with `kaboo-agui serve examples/question.py:app --dev`.

No agent here has a tool `ask_user`. The browser offers it with each request, and every agent of the tree gets it.
"""

from strands import Agent

from kaboo_agui import create_app
from kaboo_agui.testing import ScriptedModel, call

QUESTION = {"question": "Which city?", "options": ["Oslo", "Lima"]}


def plan(messages) -> str:
    answer = messages[-1]["content"][0]["toolResult"]["content"][0]["text"]
    return "Three days in Lima." if "Lima" in answer else "Three days in Oslo."


def team() -> Agent:
    planner = Agent(
        name="planner",
        description="Plans trips",
        model=ScriptedModel(call("ask_user", questions=[QUESTION]), plan),
        callback_handler=None,
    )
    model = ScriptedModel(call("planner", input="Plan a short trip"), "The planner has your trip.")
    return Agent(name="lead", model=model, tools=[planner.as_tool()], callback_handler=None)


app = create_app(team)
