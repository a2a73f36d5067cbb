"""One agent with one tool.

Run it with `kaboo-agui serve examples/one_agent.py:app --dev`.

Every example runs on a scripted model, so it needs no key and answers any message in the same way.
Put a Strands model of your own in its place.
"""

from strands import Agent, tool

from kaboo_agui import create_app
from kaboo_agui.testing import ScriptedModel, call


@tool
def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())


def assistant() -> Agent:
    model = ScriptedModel(call("count_words", text="to be or not to be"), "That line has six words.")
    return Agent(name="assistant", model=model, tools=[count_words], callback_handler=None)


app = create_app(assistant)
