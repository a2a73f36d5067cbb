"""The app."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from ..capture import Factory, listed
from ..limits import Limits
from ..store import open_store
from . import _agui, _errors, _events, _openai, _threads, _websocket
from ._guard import Guard
from ._lifespan import Service, lifespan
from ._options import Auth, Options, checked_agents


class _App(Starlette):
    def build_middleware_stack(self) -> ASGIApp:
        """Runs at the first request, when the options are final."""
        if self.state.options.playground:
            from . import playground

            self.router.routes += playground.routes()
        return super().build_middleware_stack()


def create_app(
    agents: Factory | Mapping[str, Factory],
    *,
    store: str | None = None,
    approve: Sequence[str] = (),
    auth: Auth | None = None,
    origins: Sequence[str] = (),
    hosts: Sequence[str] | None = None,
    limits: Limits | None = None,
    tool_labels: Mapping[str, str] | None = None,
    debug: bool = False,
    list_threads: bool | None = None,
    playground: bool = False,
) -> Starlette:
    """An ASGI app that serves Strands agents.

    Args:
        agents: A function that returns an Agent, Swarm or Graph, or a dict of id to such a function.
            It is called for each run. A lone one has the id `default`.
        store: `sqlite:///PATH`, `postgresql://…` or `memory://`.
            By default KABOO_AGUI_STORE, else `sqlite:///kaboo-agui.db`.
        approve: Glob patterns of the tools that need a person's approval, in any agent of the tree.
        auth: From a connection to its caller's id, or to None for 401. Without it, all callers are one.
        origins: Browser origins to allow besides loopback ones, such as `https://app.example`.
        hosts: The names that the Host header may have. By default it is not checked.
        limits: See `Limits`.
        tool_labels: What a card shows for a tool, by name or glob pattern.
        debug: Send the text of exceptions to clients. It can hold secrets.
        list_threads: Whether `/threads` lists. By default only with `auth`, as otherwise anyone sees them all.
        playground: Serve the playground at `/`.
    """
    open_store(store)  # Connects to nothing, but refuses a wrong URL here and now.
    options = Options(
        agents=checked_agents(agents),
        store=store,
        approve=listed("approve", approve),
        auth=auth,
        origins=listed("origins", origins),
        hosts=None if hosts is None else listed("hosts", hosts),
        limits=limits or Limits(),
        tool_labels=tool_labels,
        debug=debug,
        list_threads=list_threads,
        playground=playground,
    )
    options.check()
    app = _App(
        routes=[*_agui.routes(), *_threads.routes(), *_openai.routes(), *_events.routes(), *_websocket.routes()],
        middleware=[Middleware(Guard, options)],
        exception_handlers=dict.fromkeys(_errors.HANDLED, _errors.handle),
        lifespan=lifespan,
    )
    app.state.options, app.state.service = options, Service(options)
    return app
