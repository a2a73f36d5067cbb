"""A real language model behind Strands' own providers. Its answers may be poor, but its streams must be valid.

These tests are collected only when KABOO_AGUI_TEST_GGUF names a model. With SmolLM2-135M-Instruct:

    micromamba create -y -p /tmp/llama -c conda-forge 'llama.cpp=*=cpu*'
    hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir /tmp/smol
    python convert_hf_to_gguf.py /tmp/smol --outfile /tmp/smol.gguf --outtype q8_0
    PATH=$PATH:/tmp/llama/bin KABOO_AGUI_TEST_GGUF=/tmp/smol.gguf .venv/bin/pytest tests/real_model

`hf` comes with huggingface_hub. The converter is in llama.cpp's source, and needs torch, transformers and
sentencepiece. A ChatML model that is already a GGUF file needs no converting.
"""

from typing import Literal

import pytest
from strands import Agent, tool
from strands.hooks import BeforeModelCallEvent
from strands.models.llamacpp import LlamaCppModel
from strands.models.openai import OpenAIModel

from kaboo_agui import create_app, current_run
from kaboo_agui.providers import openai_client
from kaboo_agui.testing import Driver
from tests.support import assert_valid, cards

pytestmark = pytest.mark.timeout(600)


@tool
def weather(city: Literal["Oslo", "Lima"]) -> str:
    """Today's weather in a city."""
    current_run().state.append("/cities", city)
    return f"It is sunny in {city}."


def agent_with(url, name, its_tool, example):
    """A model this small picks no tool unaided. It sees examples, must call after a prompt, and may not after that."""
    params = {"temperature": 0, "max_tokens": 120, "parallel_tool_calls": False}
    model = OpenAIModel(client=openai_client(base_url=f"{url}/v1", api_key="none"), model_id="local", params=params)

    def steer(event: BeforeModelCallEvent):
        if "toolResult" in event.agent.messages[-1]["content"][0]:
            model.update_config(params=params | {"tool_choice": "none", "stop": ["."]})
        else:
            model.update_config(params=params | {"tool_choice": "required"})

    messages = [message for city in ("Lima", "Oslo") for message in exchange(city, its_tool.tool_name, example(city))]
    agent = Agent(name=name, description=name, model=model, tools=[its_tool], messages=messages, callback_handler=None)
    agent.hooks.add_callback(BeforeModelCallEvent, steer)
    return agent


def exchange(city, name, arguments):
    answer = [{"text": f"It is cloudy in {city}."}]
    return [
        {"role": "user", "content": [{"text": f"What is the weather in {city}?"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": city, "name": name, "input": arguments}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": city, "status": "success", "content": answer}}]},
        {"role": "assistant", "content": answer},
    ]


def team_driver(url, **options):
    def team():
        forecaster = agent_with(url, "forecaster", weather, lambda city: {"city": city})
        return agent_with(url, "lead", forecaster.as_tool(), lambda city: {"input": f"What is the weather in {city}?"})

    return Driver(create_app(team, store="memory://", debug=True, **options))


def talker_driver(url, **params):
    def talker():
        return Agent(model=LlamaCppModel(base_url=url, params={"temperature": 0, **params}), callback_handler=None)

    return Driver(create_app(talker, store="memory://", debug=True))


async def assert_replays(driver, run):
    replay = await driver.connect()
    assert_valid(replay)
    assert replay.activity.asdict() == run.activity.asdict()


async def test_a_team_with_a_delegate_and_a_tool(llama_url):
    driver = team_driver(llama_url)
    run = await driver.send("What is the weather in Oslo?")
    assert_valid(run)
    assert run.error is None
    assert cards(run) == {"forecaster": "completed"}
    [card] = run.activity.asdict()["groups"].values()
    [used] = card["tools"]
    assert used["status"] == "success"
    assert run.state == {"cities": [used["toolInput"]["city"]]}
    assert 0 < card["usage"]["totalTokens"] < sum(usage["totalTokens"] for usage in run.events[-1]["usage"])
    assert run.text.strip()
    await assert_replays(driver, run)


async def test_an_approval_inside_the_delegate(llama_url):
    driver = team_driver(llama_url, approve=["weather"])
    paused = await driver.send("What is the weather in Oslo?")
    assert cards(paused) == {"forecaster": "interrupted"}
    assert paused.state == {}

    resumed = await driver.approve(tool_input={"city": "Lima"})
    assert_valid(paused, resumed)
    assert resumed.error is None
    assert resumed.state == {"cities": ["Lima"]}
    assert cards(resumed) == {"forecaster": "completed"}
    await assert_replays(driver, resumed)


async def test_the_second_turn_is_sent_the_first(llama_url):
    driver = talker_driver(llama_url, max_tokens=120, stop=["."])
    runs = [await driver.send("Say hello."), await driver.send("Say hello.")]
    assert_valid(*runs)
    assert all(run.text.strip() and run.error is None for run in runs)
    first, second = (run.events[-1]["usage"][0] for run in runs)
    assert second["inputTokens"] > first["totalTokens"]


async def test_stop_in_mid_answer(llama_url):
    driver = talker_driver(llama_url, max_tokens=2000, ignore_eos=True)
    await driver.send("Tell me a long story.").until("TEXT_MESSAGE_CONTENT")
    run = await driver.stop()
    assert_valid(run)
    assert run.events[-1]["outcome"] == {"type": "cancelled"}
    assert (await driver.connect()).text == run.text


async def test_running_out_of_tokens(llama_url):
    driver = talker_driver(llama_url, max_tokens=8, ignore_eos=True)
    run = await driver.send("Tell me a long story.")
    assert_valid(run)
    assert run.text.strip()
    assert run.error["code"] == "MAX_TOKENS"
    await assert_replays(driver, run)
