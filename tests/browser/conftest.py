import re

import pytest
from playwright.sync_api import expect, sync_playwright

from kaboo_agui import create_app
from tests.browser.playground import Playground
from tests.support import require_program

expect.set_options(timeout=30_000)


# Playwright keeps an event loop running, so it must be gone before a module of async tests begins.
@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def expected_errors():
    """Patterns of the console errors that a test causes on purpose."""
    return []


@pytest.fixture
def page(browser, expected_errors, serve, spawn):
    """A page on which a console error, an uncaught exception or a request away from loopback fails the test.

    It takes the server fixtures so that it closes before their servers do.
    """
    errors = []
    with browser.new_context(viewport={"width": 1400, "height": 860}) as context:
        context.on("console", lambda message: message.type == "error" and errors.append(message.text))
        context.on("weberror", lambda failure: errors.append(failure.error.stack))
        context.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or errors.append(sent.url))
        yield context.new_page()
    assert [error for error in errors if not any(re.search(pattern, error) for pattern in expected_errors)] == []


@pytest.fixture
def play(page, serve):
    """`play(factory, ...)` serves the agents as `create_app` takes them, and opens the playground."""

    def start(agents, **options):
        return Playground(page, serve(create_app(agents, store="memory://", playground=True, **options)))

    return start
