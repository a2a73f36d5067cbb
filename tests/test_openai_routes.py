import asyncio
import base64
import json
import threading

import httpx
import openai
import pytest
from strands import Agent, tool
from strands.multiagent import GraphBuilder, Swarm
from strands.types.exceptions import ContextWindowOverflowException, MaxTokensReachedException, ModelThrottledException

from kaboo_agui import Limits, create_app, current_run
from kaboo_agui.testing import ScriptedModel, call, think

HI = [{"role": "user", "content": "Hi"}]
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def agent(model, name="lead", tools=(add,), **options):
    return Agent(name=name, model=model, tools=list(tools), callback_handler=None, retry_strategy=None, **options)


@pytest.fixture
def connect(serve):
    """The real SDK, on a server of these agents or of one agent on this model."""
    clients = []

    def connect(agents, tools=(add,), **options):
        factory = (lambda: agent(agents, tools=tools)) if isinstance(agents, ScriptedModel) else agents
        url = serve(create_app(factory, store="memory://", **options))
        clients.append(openai.OpenAI(base_url=f"{url}/v1", api_key="key", http_client=httpx.Client(verify=False)))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


def complete(client, messages=HI, *, stream=False, model="default", **options):
    """The completion, as the SDK puts it together if it was streamed."""
    if not stream:
        return client.chat.completions.create(model=model, messages=messages, **options)
    with client.chat.completions.stream(model=model, messages=messages, **options) as chunks:
        return chunks.until_done().current_completion_snapshot


def answer(*arguments, **options):
    return complete(*arguments, **options).choices[0].message.content


def post(client, body):
    return httpx.post(f"{client.base_url}chat/completions", json=body, verify=False)


def heard(model):
    """The texts of the model's last request."""
    messages = model.requests[-1].messages
    return [
        (message["role"], *(block["text"] for block in message["content"] if "text" in block)) for message in messages
    ]


def test_models_are_the_agents(connect):
    client = connect({"a": lambda: agent(ScriptedModel("A")), "b": lambda: agent(ScriptedModel("B"))})
    assert [model.id for model in client.models.list()] == ["a", "b"]
    assert client.models.retrieve("b").id == "b"
    assert answer(client, model="b") == "B"
    for request in (lambda: client.models.retrieve("c"), lambda: complete(client, model="c", stream=True)):
        with pytest.raises(openai.NotFoundError, match="a, b") as caught:
            request()
        assert caught.value.code == "model_not_found"


@both_ways
def test_the_agent_s_own_tool_is_content_and_not_a_call_for_the_client(connect, stream):
    model = ScriptedModel([think("Easy."), "Adding.", call("add", a=1, b=2)], "It is 3.")
    completion = complete(connect(model), stream=stream, temperature=0.3, extra_body={"chat_id": "c"})
    [choice] = completion.choices
    before, block, result, end, after = [
        line for line in choice.message.content.splitlines() if line and "summary" not in line
    ]
    assert (before, result, end, after) == ("Adding.", "3", "</details>", "It is 3.")
    assert block.startswith('<details type="tool_calls" done="true" ')
    assert (choice.message.role, choice.finish_reason, choice.message.tool_calls) == ("assistant", "stop", None)
    assert choice.message.reasoning_content == choice.message.reasoning == "Easy."
    assert completion.model == "default"
    assert completion.usage.total_tokens == sum(request.usage["totalTokens"] for request in model.requests)


def test_a_stream_has_one_finish_then_usage_and_done_and_closes(connect):
    body = {"model": "default", "messages": HI, "stream": True, "stream_options": {"include_usage": True}}
    response = post(connect(ScriptedModel("Hello there")), body)
    *frames, done, rest = response.text.split("\n\n")
    *texts, finish, usage = [json.loads(frame.removeprefix("data: ")) for frame in frames]
    assert response.headers["content-type"].startswith("text/event-stream")
    assert (done, rest) == ("data: [DONE]", "")
    assert {chunk["choices"][0]["finish_reason"] for chunk in texts} == {None}
    assert finish["choices"][0]["finish_reason"] == "stop"
    assert (usage["choices"], usage["usage"]["completion_tokens"]) == ([], 2)


def test_the_history_comes_back_without_our_blocks(connect):
    model = ScriptedModel(["Adding.", call("add", a=1, b=2)], "It is 3. <details>Mine</details>")
    client = connect(model)
    reply = {"role": "assistant", "content": answer(client)}
    complete(client, [*HI, reply, {"role": "user", "content": reply["content"]}])
    assert heard(model)[:3] == [
        ("user", "Hi"),
        ("assistant", "Adding.\n\nIt is 3. <details>Mine</details>"),
        ("user", reply["content"]),
    ]


@pytest.mark.parametrize("headers", [{}, {"X-OpenWebUI-Chat-Id": "same"}])
def test_chats_keep_their_memory_and_never_merge(connect, headers):
    model = ScriptedModel("Noted")
    shared = agent(model)
    client = connect(lambda: shared)
    for name in ("Ana", "Bo"):
        said = [{"role": "user", "content": name}, {"role": "assistant", "content": "Noted"}, *HI]
        complete(client, said, extra_headers=headers)
        assert heard(model) == [("user", name), ("assistant", "Noted"), ("user", "Hi")]


def test_title_prompts_are_answered_and_no_thread_is_stored(connect):
    client = connect(ScriptedModel('{"title": "Sums"}'), list_threads=True)
    assert answer(client, [{"role": "user", "content": "### Task:\nGenerate a title"}]) == '{"title": "Sums"}'
    listed = httpx.get(str(client.base_url).replace("v1/", "threads"), params={"agentId": "default"}, verify=False)
    assert listed.json()["threads"] == []


def test_a_system_message_never_replaces_the_system_prompt(connect):
    model = ScriptedModel("Ok")
    complete(connect(lambda: agent(model, system_prompt="Ours")), [{"role": "system", "content": "Theirs"}, *HI])
    assert model.requests[0].system_prompt == "Ours"
    assert heard(model) == [("user", "Instructions from the app:\nTheirs", "Hi")]


def test_images_and_files_reach_the_model_and_no_url_is_fetched(connect):
    model, data = ScriptedModel("Ok"), base64.b64encode(b"bytes").decode()
    parts = [
        {"type": "text", "text": "Look"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}", "detail": "low"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{data}"}},
        {"type": "image_url", "image_url": {"url": "file:///secret.png"}},
    ]
    complete(connect(model), [{"role": "user", "content": parts}])
    text, image, document, note = model.requests[0].messages[0]["content"]
    assert (text, image) == ({"text": "Look"}, {"image": {"format": "png", "source": {"bytes": b"bytes"}}})
    assert (document["document"]["format"], document["document"]["source"]) == ("pdf", {"bytes": b"bytes"})
    assert "secret" not in note["text"]


def test_calls_in_the_history_are_kept_and_never_run(connect):
    model = ScriptedModel("unused", "Seen")
    calls = [{"id": id, "type": "function", "function": {"name": "add", "arguments": '{"a":1,"b":2}'}} for id in "xy"]
    said = [*HI, {"role": "assistant", "content": None, "tool_calls": calls}]
    assert answer(connect(model), [*said, {"role": "tool", "tool_call_id": "x", "content": "7"}]) == "Seen"
    given, missing = (block["toolResult"] for block in model.requests[0].messages[2]["content"])
    assert (given["content"], missing["status"]) == ([{"text": "7"}], "error")


def test_a_list_that_ends_with_an_answer_is_continued(connect):
    model = ScriptedModel("two")
    assert answer(connect(model), [*HI, {"role": "assistant", "content": "one"}]) == "two"
    assert heard(model)[1:] == [("assistant", "one"), ("user", "Continue your answer from where it stops.")]


def swarm():
    first = agent(ScriptedModel(call("handoff_to_agent", agent_name="second", message="Yours"), "Draft"), "first")
    return Swarm([first, agent(ScriptedModel("Final"), "second")])


def graph():
    builder = GraphBuilder()
    builder.add_node(agent(ScriptedModel("Draft"), "first"), "first")
    builder.add_node(agent(ScriptedModel("Final"), "second"), "second")
    builder.add_edge("first", "second")
    builder.set_max_node_executions(5)
    return builder.build()


@both_ways
@pytest.mark.parametrize("team", [swarm, graph])
def test_a_team_s_nodes_are_blocks_before_its_answer(connect, team, stream):
    first, second, text = answer(connect(team), stream=stream).split("</details>")
    assert 'name="first"' in first
    assert 'name="second"' in second
    assert text.strip() == "Final"


@both_ways
def test_a_failing_delegate_does_not_end_the_turn(connect, stream):
    def team():
        helper = agent(ScriptedModel(RuntimeError("secret")), "helper")
        return agent(ScriptedModel(call("helper", input="Go"), "Sorry"), tools=[helper.as_tool()])

    content = answer(connect(team), stream=stream)
    assert content.endswith("</details>\n\nSorry")
    assert "\nError: " in content
    assert "secret" not in content


def test_a_tool_that_needs_approval_is_refused_and_the_model_told_why(connect):
    model = ScriptedModel(call("add", a=1, b=2), "I may not")
    assert answer(connect(model, approve=["add"])).endswith("I may not")
    result = model.requests[1].messages[-1]["content"][0]["toolResult"]
    assert result["status"] == "error"
    assert "approval" in result["content"][0]["text"]


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (RuntimeError("secret"), 500, "agent_failed"),
        (ModelThrottledException("secret"), 429, "rate_limit_exceeded"),
        (ContextWindowOverflowException("secret"), 400, "context_length_exceeded"),
    ],
)
def test_a_failed_run_has_a_status_and_is_not_sent_again(connect, error, status, code):
    model = ScriptedModel(error)
    with pytest.raises(openai.APIStatusError, match="error id") as caught:
        complete(connect(model))
    assert (caught.value.status_code, caught.value.code, len(model.requests)) == (status, code, 1)
    assert "secret" not in caught.value.response.text


def test_a_failure_in_mid_stream_is_an_error_after_the_text(connect):
    client, texts = connect(ScriptedModel(["Well", RuntimeError("secret")])), []
    with pytest.raises(openai.APIError, match=r"^The agent failed \(error id"):
        for chunk in client.chat.completions.create(model="default", messages=HI, stream=True):
            texts.append(chunk.choices[0].delta.content)
    assert texts == ["Well"]
    assert post(client, {"model": "default", "messages": HI, "stream": True}).text.endswith("data: [DONE]\n\n")


@both_ways
def test_the_token_limit_is_a_finish_reason(connect, stream):
    [choice] = complete(connect(ScriptedModel(["Well", MaxTokensReachedException("cut")])), stream=stream).choices
    assert (choice.message.content, choice.finish_reason) == ("Well", "length")


def test_a_whole_answer_lacks_what_a_guardrail_struck(connect):
    class Guarded(ScriptedModel):
        async def stream(self, *arguments, **options):
            async for chunk in super().stream(*arguments, **options):
                if "messageStop" in chunk:
                    yield {"redactContent": {"redactAssistantContentMessage": "[removed]"}}
                yield chunk

    [choice] = complete(connect(Guarded("The secret is out"))).choices
    assert (choice.message.content, choice.finish_reason) == ("[removed]", "content_filter")


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ([], None),
        ({"messages": HI}, "model"),
        ({"model": "default", "messages": []}, "messages"),
        ({"model": "default", "messages": ["Hi"]}, "messages.0"),
        ({"model": "default", "messages": [{"role": "robot", "content": "Hi"}]}, "messages.0.role"),
        ({"model": "default", "messages": [{"role": "user", "content": 5}]}, "messages.0.content"),
        ({"model": "default", "messages": [{"role": "tool", "content": "7"}]}, "messages"),
        ({"model": "default", "messages": HI, "stream": {}}, "stream"),
        (
            {
                "model": "default",
                "messages": [
                    {"role": "user", "content": [{"type": "image_url", "image_url": "data:image/png;base64,*"}]}
                ],
            },
            "messages.0.content",
        ),
    ],
)
def test_a_bad_request_is_a_400_that_names_the_field(connect, body, param):
    response = post(connect(ScriptedModel()), body)
    error = response.json()["error"]
    assert (response.status_code, error["type"], error["param"]) == (400, "invalid_request_error", param)


def test_auth_applies_and_names_the_caller(connect):
    model = ScriptedModel(lambda _: current_run().caller)
    client = connect(model, auth=lambda request: {"Bearer key": "ana"}.get(request.headers["authorization"]))
    assert answer(client) == "ana"
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


@both_ways
async def test_a_client_that_leaves_stops_the_run_and_frees_its_slot(connect, stream):
    started, stopped = threading.Event(), threading.Event()

    @tool
    async def wait() -> str:
        """Wait."""
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            stopped.set()

    model = ScriptedModel(call("wait"), "Never")
    url = f"{connect(model, tools=[wait], limits=Limits(runs=1)).base_url}chat/completions"
    body = {"model": "default", "messages": HI, "stream": stream}
    async with httpx.AsyncClient(verify=False) as http:
        request = asyncio.create_task(http.post(url, json=body))
        assert await asyncio.to_thread(started.wait, 10)
        assert (await http.post(url, json=body)).status_code == 429
        request.cancel()
        assert await asyncio.to_thread(stopped.wait, 10)
        while (await http.get(url.replace("v1/chat/completions", "ping"))).json()["status"] != "Healthy":
            await asyncio.sleep(0.01)
    assert len(model.requests) == 1
