"""Strands' real providers, on the shared clients, against a loopback stand-in."""

import asyncio
import ssl

import psutil
import pytest
from strands import Agent
from strands.models.anthropic import AnthropicModel
from strands.models.ollama import OllamaModel
from strands.models.openai import OpenAIModel

from kaboo_agui.providers import anthropic_client, ollama_client_args, openai_client
from tests.support.provider import Provider

MODELS = {
    "openai": lambda url: OpenAIModel(client=openai_client(base_url=url, api_key="none"), model_id="m"),
    "anthropic": lambda url: AnthropicModel(
        client=anthropic_client(base_url=url, api_key="none"), model_id="m", max_tokens=100
    ),
    "ollama": lambda url: OllamaModel(url, ollama_client_args=ollama_client_args(), model_id="m"),
}


@pytest.mark.parametrize("name", MODELS)
def test_one_model_serves_many_loops_with_a_pool_for_each_and_one_tls_context(serve, monkeypatch, name):
    provider = Provider(lambda body: "Hello")
    model = MODELS[name](serve(provider))
    contexts = []
    make = ssl.SSLContext.__new__
    monkeypatch.setattr(ssl.SSLContext, "__new__", lambda *args, **kwargs: contexts.append(1) or make(*args, **kwargs))

    async def ask_twice():
        return [str(await Agent(model=model, callback_handler=None).invoke_async("Hi")).strip() for _ in range(2)]

    async def with_another_loop_in_between():
        return [*await ask_twice(), *await asyncio.to_thread(asyncio.run, ask_twice()), *await ask_twice()]

    assert asyncio.run(with_another_loop_in_between()) == ["Hello"] * 6
    first, other = provider.requests[0]["port"], provider.requests[2]["port"]
    assert [request["port"] for request in provider.requests] == [first, first, other, other, first, first]
    assert first != other
    assert not contexts
    assert not [link for link in psutil.Process().net_connections() if link.laddr.port in (first, other)]
