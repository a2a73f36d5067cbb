"""The playground's routes. Its page is tested in tests/browser."""

import re
import subprocess
import sys

import httpx
import pytest
from strands import Agent

from kaboo_agui import create_app
from kaboo_agui.testing import ScriptedModel


def client(**options):
    app = create_app(lambda: Agent(model=ScriptedModel()), store="memory://", **{"playground": True, **options})
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


async def render(text):
    response = await client().post("/playground/markdown", json={"texts": [text]})
    return response.json()["html"][0]


async def test_the_page_and_its_files_are_open_and_markdown_is_not():
    http = client(auth=lambda connection: None)
    page = await http.get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    paths = re.findall(r'(?:href|src)="([^"]+)"', page.text)
    types = {(await http.get(path)).raise_for_status().headers["content-type"].split(";")[0] for path in paths}
    assert types == {"text/css", "text/javascript", "image/svg+xml"}
    assert (await http.post("/playground/markdown", json={"texts": []})).status_code == 401


@pytest.mark.parametrize("path", ["nothing.js", "..%2F__init__.py", "%00", "static/main.js"])
async def test_only_its_own_files_are_served(path):
    assert (await client().get(f"/playground/{path}")).status_code == 404


async def test_it_is_off_by_default():
    assert (await client(playground=False).get("/")).status_code == 404


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**a** <b>c</b>", "<strong>a</strong> &lt;b&gt;c&lt;/b&gt;"),
        ("[a](https://example.com)", '<a href="https://example.com" target="_blank" rel="noopener noreferrer">a</a>'),
        ("![a](http://example.com)", '<a href="http://example.com" target="_blank" rel="noopener noreferrer">a</a>'),
        ("[a](javascript:x) [b](//example.com) [c](/d)", "[a](javascript:x) [b](//example.com) [c](/d)"),
        ("![a](data:image/png;base64,AA)", "![a](data:image/png;base64,AA)"),
        ("<mailto:a@example.com>", "&lt;mailto:a@example.com&gt;"),
        ("[a]: https://example.com", "[a]: https://example.com"),
    ],
)
async def test_markdown(text, html):
    assert await render(text) == f"<p>{html}</p>\n"


async def test_tables_need_no_inline_style():
    assert '<td class="align-right">1</td>' in await render("| a |\n| -: |\n| 1 |")


async def test_a_table_of_mostly_padding_stays_text():
    assert "<td>" not in await render("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250)


@pytest.mark.parametrize("unit", ["[", "> ", "*a ", "![a](", "- "])
async def test_deep_nesting_is_rendered(unit):
    assert await render(unit * (4000 // len(unit)))


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ([], 422),
        ({"texts": "a"}, 422),
        ({"texts": [1]}, 422),
        ({"texts": ["a" * 32_001]}, 413),
        ({"texts": [""] * 201}, 413),
    ],
)
async def test_bad_bodies(body, status):
    response = await client().post("/playground/markdown", json=body)
    assert response.status_code == status
    assert "texts" in response.text


def test_the_parser_is_imported_on_first_use():
    code = "import sys, kaboo_agui.server.playground as p; p.routes(); assert 'markdown_it' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
