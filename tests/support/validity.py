"""Whether a list of events is a stream that every client accepts."""

from ag_ui.core import Event
from pydantic import BaseModel, TypeAdapter

from tests.support.client import VERSIONS, node

_EVENT = TypeAdapter(Event)


def assert_valid(*streams):
    """Check streams (lists of events, or a Driver's runs) that one client gets in this order.

    They must pass ag-ui-protocol's models and both versions of the real client, with no warning.
    """
    events = [event for stream in streams for event in getattr(stream, "events", stream)]
    for event in events:
        _assert_exact(_EVENT.validate_python(event), event)
    _assert_what_the_client_misses(events)
    for version in VERSIONS:
        problems = node.ask("verify", version=version, events=events)["problems"]
        assert not problems, f"the {version} @ag-ui/client objects: {problems}"


def _assert_exact(parsed, sent):
    """The Python models take unknown fields, snake_case and nulls. The browser's do not."""
    if isinstance(parsed, list):
        for item, sent_item in zip(parsed, sent, strict=True):
            _assert_exact(item, sent_item)
    elif isinstance(parsed, BaseModel):
        fields = {field.alias or name: (name, field) for name, field in type(parsed).model_fields.items()}
        for key, value in sent.items():
            assert key in fields, f"{type(parsed).__name__} has no field {key!r}"
            name, field = fields[key]
            assert value is not None or field.is_required(), f"{type(parsed).__name__}.{key} is null"
            _assert_exact(getattr(parsed, name), value)


def _assert_what_the_client_misses(events):
    assert events, "the stream is empty"
    assert events[-1]["type"] in ("RUN_FINISHED", "RUN_ERROR"), f"the stream ends in {events[-1]['type']}"
    started, groups = None, set()
    for event in events:
        if event["type"] == "RUN_STARTED":
            started, groups = event, set()
        elif event["type"] == "SUBAGENT_STARTED":
            groups.add(event["subagentRunId"])
        elif event["type"] == "RUN_FINISHED":
            assert started, "a run finishes that never started"
            assert (event["threadId"], event["runId"]) == (started["threadId"], started["runId"])
        for tagged in (event, *event.get("outcome", {}).get("interrupts", ())):
            group = tagged.get("subagentRunId")
            assert group is None or group in groups, f"{tagged} is tagged with a group that this run did not start"
