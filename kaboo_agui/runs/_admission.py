"""What a request means for its thread: an answer, a new turn, a turn done again, or nothing. One transaction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._json import sse
from .._time import milliseconds
from ..capture import Policy, Turn, open_asks, spend_answers
from ..limits import LimitExceeded
from ..store import DROPPED, Entry, Hold, Kind, Signal, Thread, mark
from ._answers import take_answers
from ._frames import read_frames, state_snapshot
from ._memory_log import MemoryLog
from ._messages import to_history, turn_of
from ._opening import Opening
from ._recovery import recover
from ._request import Data, InvalidInput, Refused, RunRequest, as_data
from ._state_log import StateLog

_INSTRUCTIONS = ("system", "developer")
# Only this many of a list's last user messages are looked up, so that a turn costs the same on a long thread.
_RECENT = 64


class Busy(Refused):
    def __init__(self, *, is_ending: bool = False) -> None:
        super().__init__("THREAD_ALREADY_RUNNING", "This thread already has a run. Wait for it, or stop it.")
        self.is_ending = is_ending


@dataclass
class Admitted:
    hold: Hold
    run: int
    opening: Opening
    turn: Turn
    memory_log: MemoryLog
    state_log: StateLog


def admit(thread: Thread, request: RunRequest, holder: str, policy: Policy) -> Admitted | bytes:
    """Returns the whole reply if the request changes nothing. Raises Refused, and then nothing is written."""
    recover(thread)
    if thread.holder:
        raise Busy(is_ending=thread.signal == Signal.STOP)
    try:
        return _admit(thread, request, holder, policy)
    except InvalidInput as error:
        raise Refused("INVALID_INPUT", str(error)) from None
    except LimitExceeded as error:
        raise Refused("LIMIT_EXCEEDED", str(error)) from None


def _admit(thread: Thread, request: RunRequest, holder: str, policy: Policy) -> Admitted | bytes:
    run, run_mark = thread.run + 1, mark("run", request.run_id)
    listed = _Listed(thread, request, run_mark)
    if run_mark in listed.known:
        raise Refused("DUPLICATE_RUN", f"This thread has already had a run with the id {request.run_id!r}.")
    memory_log, state_log = MemoryLog(thread), StateLog(thread)
    answered = take_answers(open_asks(memory_log.memory.pause), request)
    changed = {} if listed.is_stale else state_log.differences(request.state)
    opening = Opening(request.thread_id, request.run_id, milliseconds(), listed.new_messages(), request.references)
    if not opening.messages and not answered.any:
        if request.resume or not (turn_run := listed.run_to_regenerate()):
            return _unchanged(
                thread, opening, state_log, is_paused=bool(memory_log.memory.pause and not request.resume)
            )
        _regenerate(thread, turn_run, opening, as_data(request.messages[-1]))
        memory_log, state_log = MemoryLog(thread), StateLog(thread)
        if memory_log.memory.pause:
            spend_answers(memory_log.memory.pause)
    turn = turn_of(request, thread.key.caller or None, to_history(opening.messages, opening.references))
    entries = state_log.open_run(changed, run, policy.limits)
    entries.append(Entry(Kind.INPUT, run, run, opening.frames(with_input=True)))
    if answered.any:
        entries += memory_log.entries(memory_log.run)
    marks = [_mark(message["role"], message["id"], message.get("content")) for message in opening.messages]
    if opening.prompt:
        thread.latest_mark = mark("user", opening.prompt["id"])
    if not thread.begin(holder, request.run_id, opening.thread_name(), [run_mark, *filter(None, marks)], entries):
        raise Busy
    for tool, scope in answered.grants.items():
        thread.grant(tool, always=scope == "always")
    turn.memory, turn.references = memory_log.memory, opening.references
    turn.state, turn.state_size = state_log.document, state_log.size
    turn.can_ask, turn.grants = True, thread.grants() if policy.approve else ()
    return Admitted(Hold(thread.id, holder), run, opening, turn, memory_log, state_log)


def _mark(role: str, id: str, content: Any) -> int | None:
    """Instructions are known by their text, as some clients give them a new id each time."""
    return mark("user", id) if role == "user" else mark("instructions", content) if role in _INSTRUCTIONS else None


class _Listed:
    """A request's messages beside what the thread knows of them."""

    def __init__(self, thread: Thread, request: RunRequest, run_mark: int) -> None:
        self._messages = messages = request.messages
        self._is_new_thread = not thread.id
        users = [index for index, message in enumerate(messages) if message.role == "user"][-_RECENT:]
        notes = [index for index, message in enumerate(messages) if message.role in _INSTRUCTIONS][-_RECENT:]
        self._users = {index: mark("user", messages[index].id) for index in users if thread.id}
        self._notes = {mark("instructions", messages[index].content): index for index in notes if thread.id}
        self.known = thread.marks([run_mark, *self._users.values(), *self._notes])
        self._last_known = max((index for index, value in self._users.items() if value in self.known), default=-1)
        self.is_stale = self._last_known >= 0 and thread.latest_mark not in self._users.values()

    def new_messages(self) -> list[Data]:
        messages = self._messages
        if self._is_new_thread:
            return [as_data(message) for message in messages]
        after = self._last_known
        if after < 0:  # The client makes up ids afresh, so only what follows the last answer can be new.
            answers = (index for index, message in enumerate(messages) if message.role == "assistant")
            after = max((index for index in answers if index < max(self._users, default=0)), default=-1)
        users = {value: index for index, value in self._users.items() if index > after}
        last = len(messages) - 1
        if not users and last in self._users and self.known.get(self._users[last]) == DROPPED:
            users = {self._users[last]: last}  # Another tab has dropped this turn, and this one asks it again.
        notes = [index for value, index in self._notes.items() if not self.known.get(value)] if users else []
        return [as_data(messages[index]) for index in [*sorted(notes), *sorted(users.values())]]

    def run_to_regenerate(self) -> int | None:
        return self.known.get(self._users.get(len(self._messages) - 1, 0))


def _regenerate(thread: Thread, run: int, opening: Opening, edited: Data) -> None:
    """Go back to the start of the message's turn, and open the new run as that one was opened."""
    before = Opening.read(thread.entries(Kind.INPUT, run, run + 1)[0].body)
    index = max(index for index, message in enumerate(before.messages) if message["id"] == edited["id"])
    opening.messages = [*before.messages[:index], edited]
    if before.prompt is before.messages[index]:
        opening.references = opening.references or before.references
    thread.rewind(run)


def _unchanged(thread: Thread, opening: Opening, state_log: StateLog, *, is_paused: bool) -> bytes:
    """An empty run. It asks again what is open, as the client forgets its interrupts at each run's end."""
    last = thread.last(Kind.EVENTS) if is_paused else None
    outcome: Data = read_frames(last.body)[-1]["outcome"] if last else {"type": "success"}
    for interrupt in outcome.get("interrupts", ()):
        interrupt.pop("subagentRunId", None)  # This run has started no group.
    ending = {"type": "RUN_FINISHED", **opening.ids, "outcome": outcome, "timestamp": opening.timestamp}
    return opening.frames(with_input=False) + state_snapshot(state_log.document) + sse([ending])
