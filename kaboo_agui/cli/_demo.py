"""Serve the demo team, on its script or on the model that `--model` names."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial, update_wrapper

from strands.models import Model

from .. import providers
from ..demo import APPROVE, PROMPTS, team
from ._errors import CommandError
from ._serve import Settings, serve


def demo(settings: Settings, model: str | None, model_url: str | None) -> None:
    if model_url and not model:
        raise CommandError("--model-url needs --model, such as --model openai:NAME")
    factory = update_wrapper(partial(team, load_model(model, model_url)), team) if model else team
    source = f"The model is {model}." if model else "The agents are real and the model is scripted."
    serve(factory, replace(settings, approve=list(APPROVE)), note=f'{source} Try "{PROMPTS[0]}".')


def load_model(name: str, url: str | None) -> Model:
    """One model for all agents and runs, so that its client is built once."""
    provider, _, model_id = name.partition(":")
    if provider not in _PROVIDERS or not model_id:
        raise CommandError(f"--model must be PROVIDER:ID, with one of {', '.join(_PROVIDERS)}; got {name!r}")
    try:
        return _PROVIDERS[provider](model_id, url)
    except ImportError as error:
        install = f"{sys.executable} -m pip install 'strands-agents[{provider}]'"
        raise CommandError(f"--model {name} needs its SDK: {install}") from error
    except Exception as error:  # Each SDK has errors of its own for a missing key, profile or region.
        raise CommandError(f"--model {name}: {error}") from error


def _bedrock(model_id: str, url: str | None) -> Model:
    from strands.models import BedrockModel

    return BedrockModel(model_id=model_id, endpoint_url=url)


def _anthropic(model_id: str, url: str | None) -> Model:
    from strands.models.anthropic import AnthropicModel

    return AnthropicModel(client=providers.anthropic_client(base_url=url), model_id=model_id, max_tokens=8192)


def _ollama(model_id: str, url: str | None) -> Model:
    from strands.models.ollama import OllamaModel

    return OllamaModel(url, ollama_client_args=providers.ollama_client_args(), model_id=model_id)


def _openai(model_id: str, url: str | None) -> Model:
    from strands.models.openai import OpenAIModel

    # Local servers want no key, but the SDK insists on one.
    key = os.environ.get("OPENAI_API_KEY") or ("none" if url else None)
    return OpenAIModel(client=providers.openai_client(base_url=url, api_key=key), model_id=model_id)


_PROVIDERS: dict[str, Callable[[str, str | None], Model]] = {
    "bedrock": _bedrock,
    "anthropic": _anthropic,
    "ollama": _ollama,
    "openai": _openai,
}
