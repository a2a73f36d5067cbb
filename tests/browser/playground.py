"""The playground as a person sees it, and the small teams that its tests run."""

import asyncio
import threading

from playwright.sync_api import expect
from strands import Agent

from kaboo_agui.testing import ScriptedModel


class Playground:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.chat = page.get_by_role("region", name="Chat", exact=True)
        self.transcript = page.locator(".transcript")
        self.canvas = page.get_by_role("region", name="Canvas")
        self.threads = page.get_by_role("navigation", name="Threads")
        self.box = page.get_by_role("textbox", name="Message", exact=True)
        page.goto(f"{url}/")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, name):
        return self.chat.get_by_role("article", name=name, exact=True)

    def badge(self, name):
        return self.card(name).locator("> header .badge")

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def tool(self, name):
        return self.chat.locator(".tool", has=self.page.locator(".name", has_text=name))

    def send(self, text):
        self.box.fill(text)
        self.button("Send").click()
        expect(self.transcript.locator(".user").last).to_contain_text(text)

    def ask(self, text):
        self.send(text)
        self.wait_until_idle()

    def wait_until_idle(self):
        expect(self.button("Regenerate")).to_be_visible()

    def assert_survives_reload(self):
        expect(self.page.locator(".plain")).to_have_count(0)
        # The last words of a text may still be on their way back from the Markdown route.
        before, now = None, self.picture()
        while before != now:
            self.page.wait_for_timeout(400)
            before, now = now, self.picture()
        self.page.reload()
        expect(self.page.locator(".chat .scroll, .side")).to_have_text(before, use_inner_text=True)

    def picture(self):
        return self.page.locator(".chat .scroll, .side").all_inner_texts()


class Gate:
    """A step of a script that holds the model until the test opens it."""

    def __init__(self):
        self._opened = threading.Event()
        self.open = self._opened.set

    async def __call__(self, messages=None):
        while not self._opened.is_set():
            await asyncio.sleep(0.01)


def agent(name, *steps, tools=(), pace=0, **options):
    model = ScriptedModel(*steps, pace=pace)
    return Agent(name=name, description=name, model=model, tools=list(tools), callback_handler=None, **options)


def last_result(messages):
    """A step that says what its tool said."""
    return "The tool said: " + messages[-1]["content"][0]["toolResult"]["content"][0]["text"]
