"""A client for tests that behaves as kaboo-react does."""

from __future__ import annotations

import json
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Literal
from urllib.parse import quote

import httpx
from starlette.types import ASGIApp

from ._run import Run
from ._thread import Json, ThreadView
from ._transport import AppTransport


class Driver:
    """One browser tab on one thread, of an app in this process or of a server at a base URL.

    `tools` are the frontend tools that it offers. Methods that take `**body` put those keys, in the protocol's
    spelling, over the request's own. `http` is an httpx client for the other routes. Nothing needs closing.
    """

    def __init__(
        self,
        target: ASGIApp | str,
        *,
        agent: str = "default",
        thread_id: str | None = None,
        tools: Sequence[Json] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.agent = agent
        self.thread_id = thread_id or _new_id()
        self.tools = list(tools)
        self.http = _client(target, headers)
        self._thread = ThreadView()
        self._latest: Run | None = None

    @property
    def messages(self) -> list[Json]:
        """The transcript that goes with each request."""
        return self._thread.messages

    def send(self, content: str | Sequence[Json], **body: Any) -> Run:
        """Say something, as text or as content parts. Open approvals are dismissed first, in a run of their own."""
        dismissal = None
        if self._thread.interrupts and "resume" not in body:
            resume = [{"interruptId": pause["id"], "status": "cancelled"} for pause in self._thread.interrupts]
            dismissal = self.run(resume=resume)
        self._thread.add({"id": _new_id(), "role": "user", "content": content})
        return self._start("run", body, after=dismissal)

    def approve(self, *, scope: Literal["once", "thread", "always"] = "once", tool_input: Json | None = None) -> Run:
        """Approve all that is waiting, perhaps with edited arguments."""
        edit = {} if tool_input is None else {"tool_input": tool_input}
        return self.resume({"status": "approved", "scope": scope, **edit})

    def deny(self, reason: str | None = None) -> Run:
        """Deny all that is waiting."""
        return self.resume({"status": "cancelled", **({"reason": reason} if reason else {})})

    def resume(self, payload: Any) -> Run:
        """Give every open interrupt this answer. To answer each in its own way, use `run(resume=[...])`."""
        if not (pauses := self._thread.interrupts):
            raise AssertionError(f"Nothing is waiting for an answer. The last run was {self._latest!r}")
        return self.run(resume=[{"interruptId": p["id"], "status": "resolved", "payload": payload} for p in pauses])

    def answer(self, call: Json | str, content: Any, **body: Any) -> Run:
        """Answer a frontend call: one of `pending_calls`, or its id. Content that is not text goes as JSON."""
        call_id = call if isinstance(call, str) else call["id"]
        text = content if isinstance(content, str) else json.dumps(content)
        self._thread.add({"id": _new_id(), "role": "tool", "toolCallId": call_id, "content": text})
        return self.run(**body)

    def run(self, **body: Any) -> Run:
        """Post the thread as it stands to `/run`."""
        return self._start("run", body)

    def connect(self) -> Run:
        """Reload the page: forget the thread, then take its replay and follow any live run."""
        self._thread = ThreadView()
        return self._start("connect", {})

    async def stop(self) -> Run:
        """Press stop, and return this driver's latest stream once it has ended."""
        (await self.http.post(f"agent/{self.agent}/stop/{quote(self.thread_id, safe='')}", json={})).raise_for_status()
        return await (self._latest or self.connect())

    def _start(self, route: str, body: Json, after: Run | None = None) -> Run:
        thread = self._thread
        # Written now: a message added before the request leaves belongs to the next one.
        content = None if after else self._content(thread, body)

        @asynccontextmanager
        async def request() -> AsyncIterator[httpx.Response]:
            if after:
                await after
            async with self._post(route, content or self._content(thread, body)) as response:
                yield response

        self._latest = Run(request, thread)
        return self._latest

    def _content(self, thread: ThreadView, body: Json) -> str:
        defaults = {
            "protocolVersion": "1.0",
            "threadId": self.thread_id,
            "runId": _new_id(),
            "messages": thread.messages,
            "state": thread.state,
            "tools": self.tools,
            "context": [],
            "forwardedProps": {},
        }
        return json.dumps(defaults | body)

    def _post(self, route: str, content: str) -> AbstractAsyncContextManager[httpx.Response]:
        headers = {"content-type": "application/json", "accept": "text/event-stream"}
        return self.http.stream("POST", f"agent/{self.agent}/{route}", content=content, headers=headers)


def _client(target: ASGIApp | str, headers: Mapping[str, str] | None) -> httpx.AsyncClient:
    if not isinstance(target, str):
        return httpx.AsyncClient(base_url="http://localhost", transport=AppTransport(target), headers=headers)
    # No idle connection is kept, so there is none to close. Plain HTTP skips the cost of loading certificates.
    limits = httpx.Limits(max_keepalive_connections=0)
    transport = httpx.AsyncHTTPTransport(limits=limits, verify=target.lower().startswith("https:"))
    return httpx.AsyncClient(base_url=target, transport=transport, headers=headers, timeout=None)


def _new_id() -> str:
    return str(uuid.uuid4())
