"""Takes chance and the clock out of a recorded stream. The order of its events is left alone."""

import json
import re
from collections import Counter
from itertools import groupby

START = 1_750_000_000_000
STEP_MS = 40
# A frontend disables an approval whose deadline has passed.
DEADLINE = "2100-01-01T00:00:00.000Z"

_WORD, _FRAGMENT = r"\S+\s*|\s+", r"(?s).{1,12}"
_PIECES = {"TEXT_MESSAGE_CONTENT": _WORD, "REASONING_MESSAGE_CONTENT": _WORD, "TOOL_CALL_ARGS": _FRAGMENT}
_ID_NAMES = {
    "threadId": "thread",
    "runId": "run",
    "messageId": "message",
    "parentMessageId": "message",
    "toolCallId": "call",
    "subagentRunId": "group",
}
_ERROR_ID = re.compile(r"(?<=error id )[0-9a-f]+", re.IGNORECASE)


def stable(events, *, live):
    return _with_fixed_times(_with_fixed_ids(list(_with_fixed_deltas(events) if live else events)))


def _with_fixed_deltas(events):
    """The server merges deltas by the clock. This cuts them again where the scripted model did."""
    for _, same in groupby(events, lambda event: event | {"delta": None, "timestamp": None}):
        first, *rest = same
        if pattern := _PIECES.get(first["type"]):
            whole = "".join(event["delta"] for event in (first, *rest))
            yield from (first | {"delta": piece} for piece in re.findall(pattern, whole))
        else:
            yield from (first, *rest)


def _with_fixed_ids(events):
    names, counts = {}, Counter()
    for event in events:
        for kind, id in _ids(event):
            if id not in names:
                counts[kind] += 1
                names[id] = f"{kind}-{counts[kind]}"
    # One id can begin with another, so the longest is tried first.
    any_id = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return json.loads(re.sub(any_id, lambda found: names[found[0]], json.dumps(events)))


def _ids(event):
    yield from (("message", message["id"]) for message in event.get("input", {}).get("messages", ()))
    if event["type"] == "CUSTOM" and event["name"] == "kaboo.message_meta":
        yield "message", event["value"]["messageId"]
    yield from ((kind, event[key]) for key, kind in _ID_NAMES.items() if key in event)
    yield from (("interrupt", interrupt["id"]) for interrupt in _interrupts(event))
    yield from (("error", id) for id in _ERROR_ID.findall(json.dumps(event)))


def _with_fixed_times(events):
    for position, event in enumerate(events):
        now = START + position * STEP_MS
        _replace(event, "timestamp", now)
        if event["type"] == "CUSTOM":
            _replace(event["value"], "createdAt", now)
        for interrupt in _interrupts(event):
            _replace(interrupt["metadata"], "expiresAt", DEADLINE)
    return events


def _interrupts(event):
    return event.get("outcome", {}).get("interrupts", ())


def _replace(fields, key, value):
    """A field that the server stops sending must go missing from the fixture too."""
    if key in fields:
        fields[key] = value
