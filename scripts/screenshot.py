"""Write docs/screenshot.png: the demo's dashboard, in the playground. Needs chromium on PATH."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from kaboo_agui.demo import PROMPTS  # noqa: E402
from tests.support import ServerProcess  # noqa: E402


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("chromium is not installed")
    with ServerProcess("demo") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=1.5)
        page.goto(server.url)
        page.get_by_role("button", name=PROMPTS[0]).click()
        expect(page.get_by_role("button", name="Regenerate")).to_be_visible(timeout=60_000)
        expect(page.get_by_role("button", name=PROMPTS[1])).to_be_visible()
        page.get_by_role("group", name="Messages").evaluate("area => area.scrollTo(0, 0)")
        page.mouse.move(0, 0)
        page.screenshot(path=ROOT / "docs" / "screenshot.png", animations="disabled")


if __name__ == "__main__":
    main()
