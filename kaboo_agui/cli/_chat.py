"""A chat in the terminal: one thread of the same runs that the server has, kept in memory."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any
from uuid import uuid4

from rich.console import Console
from rich.live import Live

from ..runs import Runs, read_frames, read_request
from ..server import Options
from ..store import Key, open_store
from ._apps import as_app
from ._chat_prompts import Prompts
from ._chat_quiet import quiet
from ._chat_view import TurnView
from ._errors import CommandError

_STORE = "memory://"
_FRAME_SECONDS = 1 / 15


def chat(target_object: Any, *, agent: str | None, approve: list[str]) -> None:
    """Talk until the input ends. With piped input, the exit status says whether any turn failed."""
    options, agent = _choose(target_object, agent)
    # The person at the terminal owns the process, so the text of an exception is theirs to see.
    policy = replace(options.policy, approve=(*options.approve, *approve), debug=True)
    runs = Runs(options.agents, open_store(_STORE), policy)
    is_live = sys.stdin.isatty() and sys.stdout.isatty()
    answer = Console(file=sys.stdout, force_terminal=is_live, highlight=False)
    notes = answer if is_live else Console(file=sys.stderr, force_terminal=False, highlight=False)
    prompts, has_failed = Prompts(notes), False
    with asyncio.Runner() as runner:
        thread = _Thread(runs, agent, runner, answer if is_live else None, notes)
        prompts.greet(agent)
        while (text := prompts.message()) is not None:
            view = TurnView(answer, notes, live=is_live)
            thread.run(view, messages=[{"id": uuid4().hex, "role": "user", "content": text}])
            while view.interrupts:
                thread.run(view, resume=prompts.answers(view.take_interrupts()))
            has_failed |= view.failed
        runner.run(runs.shutdown())
        runner.run(runs.store.close())
    if has_failed and not sys.stdin.isatty():
        sys.exit(1)


def _choose(target: Any, wanted: str | None) -> tuple[Options, str]:
    by_id = {id: options for options in as_app(target, _STORE)[1] for id in options.agents}
    id = wanted or ("default" if "default" in by_id else next(iter(by_id)))
    if id not in by_id:
        raise CommandError(f"There is no agent {id!r}. The agents are: {', '.join(by_id)}")
    return by_id[id], id


class _Thread:
    def __init__(self, runs: Runs, agent: str, runner: asyncio.Runner, screen: Console | None, notes: Console) -> None:
        self._runs, self._runner, self._screen, self._notes = runs, runner, screen, notes
        self._key = Key("", agent, uuid4().hex)

    def run(self, view: TurnView, **body: Any) -> None:
        with ExitStack() as stack:
            stack.enter_context(self._stopping_on_ctrl_c())
            stack.enter_context(quiet(self._notes))
            live = None
            if self._screen:
                live = Live(
                    view,
                    console=self._screen,
                    auto_refresh=False,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                stack.enter_context(live)
            self._runner.run(self._follow(view, live, body))

    async def _follow(self, view: TurnView, live: Live | None, body: dict[str, Any]) -> None:
        ids = {"threadId": self._key.thread_id, "runId": uuid4().hex}
        feed = self._runs.run(self._key, read_request({**ids, "messages": [], **body}, self._runs.policy.limits))
        while frames := await feed.take():
            for event in read_frames(frames):
                view.feed(event)
            if live and not feed.is_closed:
                live.refresh()
                await asyncio.sleep(_FRAME_SECONDS)

    @contextmanager
    def _stopping_on_ctrl_c(self) -> Iterator[None]:
        loop = self._runner.get_loop()
        previous = signal.signal(
            signal.SIGINT, lambda *_: asyncio.run_coroutine_threadsafe(self._runs.stop(self._key), loop)
        )
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
