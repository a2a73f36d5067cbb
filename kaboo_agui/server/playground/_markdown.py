"""Markdown to HTML that is safe to put on the page, whoever wrote it."""

from __future__ import annotations

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from .._body import read_json

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore

# static/markdown.js cuts long texts and sizes its batches to fit these.
MAX_CHARACTERS = 32_000
MAX_TEXTS = 200

_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
# The parser is pure Python. With one thread, the event loop keeps its share of the GIL however many requests wait.
_WORKER = ThreadPoolExecutor(max_workers=1, thread_name_prefix="kaboo-markdown")


async def markdown(request: Request) -> Response:
    """`{"texts": [...]}` in, `{"html": [...]}` out."""
    body = await read_json(request)
    texts = body.get("texts") if isinstance(body, dict) else None
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise HTTPException(422, "texts must be a list of strings")
    if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_CHARACTERS:
        raise HTTPException(413, f"texts can hold at most {MAX_TEXTS} strings and {MAX_CHARACTERS} characters")
    return await asyncio.get_running_loop().run_in_executor(_WORKER, _render, texts)


def _render(texts: list[str]) -> Response:
    return JSONResponse({"html": [_parser(_tables_fit(text)).render(text) for text in texts]})


def _tables_fit(text: str) -> bool:
    """Short rows are padded to their header's width, so a little text can ask for millions of cells."""
    lines = text.replace("\r", "\n").split("\n")
    return len(lines) * max(line.count("|") for line in lines) <= 2 * len(text)


@cache
def _parser(tables: bool) -> MarkdownIt:
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_WEB_URL.match(url))

    # References are off: one long definition, used many times, makes the output quadratic.
    parser = Parser("js-default", {"html": False, "breaks": True, "maxNesting": 20})
    parser.disable(["reference"] if tables else ["reference", "table"])
    parser.core.ruler.push("playground", _adapt)
    return parser


def _adapt(state: StateCore) -> None:
    """Turn images into links, open links in a new tab, and replace the inline styles that the page's policy bans."""
    for block in state.tokens:
        if style := block.attrs.pop("style", None):
            block.attrs["class"] = str(style).replace("text-align:", "align-")
        tokens = []
        for token in block.children or ():
            if token.type == "image":
                link = token.copy(type="link_open", tag="a", nesting=1, attrs={"href": token.attrs["src"]})
                label = token.copy(type="text", content=token.content or str(token.attrs["src"]))
                tokens += [link, label, link.copy(type="link_close", nesting=-1, attrs={})]
            else:
                tokens.append(token)
        for token in tokens:
            if token.type == "link_open":
                token.attrs.update(target="_blank", rel="noopener noreferrer")
        block.children = tokens
