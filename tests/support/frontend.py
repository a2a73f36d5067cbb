"""What kaboo-react sends and shows."""

_QUESTION = {
    "type": "object",
    "properties": {"question": {"type": "string"}, "options": {"type": "array", "items": {"type": "string"}}},
    "required": ["question"],
}
ASK_USER = {
    "name": "ask_user",
    "description": "Ask the person one or more questions.",
    "parameters": {
        "type": "object",
        "properties": {"questions": {"type": "array", "items": _QUESTION}},
        "required": ["questions"],
    },
}


def cards(run):
    """The status of each agent's latest card."""
    return {group.agent_name: group.status for group in run.activity.groups.values()}
