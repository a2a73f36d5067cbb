"""Provider clients to build once and use for every model call.

Left alone, Strands builds a client and a TLS context for each call to OpenAI or Ollama. An ordinary shared client
is no cure: its connections belong to one event loop, and an agent called from a sync tool runs on another.
These clients keep one TLS context in all, and one connection pool for each loop.
"""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any

import httpx

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

__all__ = ["anthropic_client", "ollama_client_args", "openai_client"]


def openai_client(**options: Any) -> AsyncOpenAI:
    """For `OpenAIModel(client=...)`. The options are those of `AsyncOpenAI`."""
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient

    return AsyncOpenAI(http_client=_http_client(DefaultAsyncHttpxClient), **options)


def anthropic_client(**options: Any) -> AsyncAnthropic:
    """For `AnthropicModel(client=...)`. The options are those of `AsyncAnthropic`."""
    from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient

    return AsyncAnthropic(http_client=_http_client(DefaultAsyncHttpxClient), **options)


def ollama_client_args(**options: Any) -> dict[str, Any]:
    """For `OllamaModel(ollama_client_args=...)`, which takes no client. The options are those of its `AsyncClient`."""
    return {"transport": _PoolPerLoop(httpx.AsyncClient), **options}


def _http_client(client_class: type[Any]) -> Any:
    return client_class(transport=_PoolPerLoop(client_class))


class _PoolPerLoop:
    """A transport for httpx or httpx2, whichever the SDK's client class is built on."""

    def __init__(self, client_class: type[Any]) -> None:
        library = importlib.import_module(client_class.send.__module__.partition(".")[0])
        self._tls = library.create_ssl_context()
        self._client_class = client_class
        self._pools: dict[asyncio.AbstractEventLoop, tuple[Any, AsyncGenerator[Any, None]]] = {}

    async def handle_async_request(self, request: Any) -> Any:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            keeper = self._keep_pool(loop)
            self._pools[loop] = await anext(keeper), keeper
        return await self._pools[loop][0].send(request, stream=True, follow_redirects=False)

    async def _keep_pool(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[Any, None]:
        # A loop closes its unfinished generators before it ends, and has no other hook for that moment.
        # The pool is a whole client, since a bare transport would ignore the proxy variables.
        pool = self._client_class(verify=self._tls)
        try:
            yield pool
        finally:
            del self._pools[loop]
            await pool.aclose()

    async def aclose(self) -> None:
        """Other clients may share this transport, so each pool stays until its loop ends."""
