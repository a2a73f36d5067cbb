import json

import pytest

from benchmarks.trials.team import team
from kaboo_agui import Limits, create_app


@pytest.fixture
async def make_app():
    """An app of the trials' team, shut down after the test. Two on one store behave as two processes."""
    apps = []

    def make(store="memory://", agents=team, limits=None, **options):
        limits = Limits(**{"shutdown_seconds": 0.01, **(limits or {})})
        apps.append(create_app(agents, store=store, approve=["pay"], limits=limits, **options))
        return apps[-1]

    yield make
    for app in apps:
        await app.state.service.shutdown()


@pytest.fixture
def served_app(serve):
    """The same on a real socket, as its URL. It belongs to the server's event loop."""

    def make(store="memory://", agents=team, limits=None, **options):
        limits = Limits(**{"shutdown_seconds": 0.01, **(limits or {})})
        return serve(create_app(agents, store=store, approve=["pay"], limits=limits, **options))

    return make


@pytest.fixture
def process(spawn):
    """The same as a process of its own."""

    def start(store, *arguments, **limits):
        target = "tests.operations.served:app"
        return spawn("serve", target, "--store", store, *arguments, env={"LIMITS": json.dumps(limits)})

    return start
