"""A Swarm as the entry. Each node is a card, and the last one's answer also stands in the chat.

Run it with `kaboo-agui serve examples/swarm.py:app --dev`.
"""

from strands import Agent
from strands.multiagent import Swarm

from kaboo_agui import create_app
from kaboo_agui.testing import ScriptedModel, call


def support() -> Swarm:
    handoff = call("handoff_to_agent", agent_name="billing", message="An order was charged twice.")
    triage = Agent(name="triage", model=ScriptedModel(handoff, "Billing will take this."), callback_handler=None)
    billing = Agent(name="billing", model=ScriptedModel("The second charge is refunded."), callback_handler=None)
    return Swarm([triage, billing], entry_point=triage)


app = create_app(support)
