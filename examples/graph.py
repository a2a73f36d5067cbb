"""A Graph as the entry: two agents check a text at once, then a third sums up.

Run it with `kaboo-agui serve examples/graph.py:app --dev`.
"""

from strands import Agent
from strands.multiagent.graph import Graph, GraphBuilder

from kaboo_agui import create_app
from kaboo_agui.testing import ScriptedModel

REPLIES = {
    "facts": "The dates are right.",
    "style": "The opening is too long.",
    "editor": "Shorten the opening, then publish.",
}


def review() -> Graph:
    builder = GraphBuilder()
    for name, reply in REPLIES.items():
        builder.add_node(Agent(name=name, model=ScriptedModel(reply), callback_handler=None), name)
    builder.add_edge("facts", "editor")
    builder.add_edge("style", "editor")
    builder.set_execution_timeout(300)
    return builder.build()


app = create_app(review)
