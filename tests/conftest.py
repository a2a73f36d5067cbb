import os
from contextlib import ExitStack

import pytest

from tests.support import ServerProcess, serving
from tests.support.stores import postgres, postgres_url, shared_store_url, sqlite_url, store_url  # noqa: F401

# An agent built with no model would otherwise ask the network for AWS credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["COPILOTKIT_TELEMETRY_DISABLED"] = "true"
NO_SKIPS = os.environ.get("KABOO_AGUI_NO_SKIPS") == "1"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Work in an empty folder, where the default store's file lands, and without the developer's own settings."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("KABOO_AGUI_STORE", "KABOO_AGUI_TOKENS", "KABOO_AGUI_JW")):
            monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """`serve(app)` gives the base URL of the app on a real socket, until the test ends."""
    with ExitStack() as stack:
        yield lambda app, **config: stack.enter_context(serving(app, **config))


@pytest.fixture
def spawn():
    """`spawn("serve", "team.py:app")` gives a started ServerProcess, which is killed when the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(ServerProcess(*arguments, **options))


def _fail_if_skipped(report):
    if NO_SKIPS and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (KABOO_AGUI_NO_SKIPS=1 allows no skip)"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
