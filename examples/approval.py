"""A delegate's tool waits for a person's approval. The pause outlasts a reload and a restart.

Run it with `kaboo-agui serve examples/approval.py:app --dev`.
"""

from strands import Agent, tool

from kaboo_agui import create_app, current_run
from kaboo_agui.testing import ScriptedModel, call


@tool
def refund_order(order: str, dollars: int) -> str:
    """Refund an order."""
    current_run().state.append("/kaboo_workspace/refunds", {"order": order, "dollars": dollars})
    return f"Refunded ${dollars} for order {order}."


def repeat_result(messages) -> str:
    return messages[-1]["content"][0]["toolResult"]["content"][0]["text"]


def team() -> Agent:
    cashier = Agent(
        name="cashier",
        description="Refunds orders",
        model=ScriptedModel(call("refund_order", order="A-17", dollars=40), repeat_result),
        tools=[refund_order],
        callback_handler=None,
    )
    model = ScriptedModel(call("cashier", input="Refund order A-17"), repeat_result)
    return Agent(name="lead", model=model, tools=[cashier.as_tool()], callback_handler=None)


app = create_app(team, approve=["refund_*"])
