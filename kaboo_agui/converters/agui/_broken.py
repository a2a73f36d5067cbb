"""Closing a stream whose writer has died."""

from __future__ import annotations

from ._wire import REASONING, TEXT, Call, Chunk, Speaker, Wire


def close_broken_run(paused: list[Chunk], broken: list[Chunk], timestamp: int) -> list[Chunk]:
    """The events that end all that `broken` left open. `paused` holds the runs that it resumed, if it did."""
    reading = _Reading()
    for chunk in paused:
        reading.read(chunk)
    reading.wire.has_visible_message = not paused
    for chunk in broken:
        reading.read(chunk)
    wire = reading.wire
    wire.now = timestamp
    for card in reading.suspended:
        assert card.id and card.anchor
        wire.start_card(card.id, card.anchor, {}).calls = card.calls
    wire.ensure_visible_message()
    wire.close(wire.entry)
    return wire.out


class _Reading:
    """A Wire as it stood after the chunks that it has read."""

    def __init__(self) -> None:
        self.wire = Wire()
        self.suspended: list[Speaker] = []
        self._speakers: dict[str | None, Speaker] = {None: self.wire.entry}
        self._calls: dict[str, Call] = {}

    def read(self, chunk: Chunk) -> None:
        card_id = chunk.get("subagentRunId")
        speaker = self._speakers.setdefault(card_id, Speaker(card_id))
        match chunk["type"]:
            case "SUBAGENT_STARTED":
                speaker.anchor = self._calls[chunk["parentToolCallId"]]
                speaker.anchor.card = speaker
                self.suspended = [card for card in self.suspended if card is not speaker]
            case "SUBAGENT_FINISHED" if chunk["outcome"]["type"] == "suspended":
                self.suspended.insert(0, speaker)
            case "SUBAGENT_FINISHED" | "SUBAGENT_ERROR":
                speaker.closed = True
            case "TEXT_MESSAGE_START":
                speaker.block = (TEXT, chunk["messageId"])
                self.wire.has_visible_message |= card_id is None
            case "REASONING_MESSAGE_START":
                speaker.block = (REASONING, chunk["messageId"])
            case "TEXT_MESSAGE_END" | "REASONING_MESSAGE_END":
                speaker.block = None
            case "TOOL_CALL_START":
                call = Call(chunk["toolCallId"], chunk["toolCallName"], speaker, writing=True)
                self._calls[call.id] = speaker.calls[call.id] = call
                self.wire.has_visible_message |= card_id is None
            case "TOOL_CALL_ARGS":
                self._calls[chunk["toolCallId"]].written += len(chunk["delta"])
            case "TOOL_CALL_END":
                self._calls[chunk["toolCallId"]].writing = False
            case "TOOL_CALL_RESULT":
                speaker.calls.pop(chunk["toolCallId"], None)
