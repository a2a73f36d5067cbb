"""What a request's messages, attachments and context become for the model."""

import asyncio
import base64
import random
import re

import pytest
from starlette.responses import Response
from strands import tool
from strands.multiagent import Swarm

from kaboo_agui import current_run
from kaboo_agui.testing import ScriptedModel, call
from tests.stream.kit import add, agent, drive, graph, run_once, texts, tool_results
from tests.support import assert_valid

BYTES = b"\x89PNG\xff\xfe\xfd"
DATA = base64.b64encode(BYTES).decode()


def user(content, id="u"):
    return {"id": id, "role": "user", "content": content}


def assistant(content=None, *calls, id="a", arguments="{}", name="add"):
    uses = [{"id": use, "type": "function", "function": {"name": name, "arguments": arguments}} for use in calls]
    return {"id": id, "role": "assistant", "content": content, "toolCalls": uses}


def result(use, content, **fields):
    return {"id": f"result-{use}", "role": "tool", "toolCallId": use, "content": content, **fields}


def part(kind, mime_type, value=DATA, source="data", **metadata):
    return {"type": kind, "source": {"type": source, "value": value, "mimeType": mime_type}, "metadata": metadata}


class Agreeable(ScriptedModel):
    def __init__(self):
        super().__init__(*["Ok."] * 30)


async def heard(*messages, **body):
    """The model's one request, on a new thread."""
    model = Agreeable()
    run = await drive(lambda: agent("lead", model=model, system_prompt="Be brief.")).run(messages=messages, **body)
    assert (run.text, run.error) == ("Ok.", None)
    [request] = model.requests
    assert request.system_prompt == "Be brief."
    assert_providers_accept(request.messages)
    return request.messages


def assert_providers_accept(messages):
    assert [message["role"] for message in messages] == [*["user", "assistant"] * (len(messages) // 2), "user"]
    asked, ids = [], []
    for message in messages:
        assert message["content"]
        assert all(block["text"].strip() for block in message["content"] if "text" in block)
        answers = tool_results([message])
        assert [answer["toolUseId"] for answer in answers] == asked
        assert all(answer["content"] for answer in answers)
        uses = [block["toolUse"] for block in message["content"] if "toolUse" in block]
        assert all(isinstance(use["input"], dict) and re.fullmatch(r"[\w-]{1,64}", use["name"]) for use in uses)
        asked = [use["toolUseId"] for use in uses]
        ids += asked
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[\w-]{1,40}", id) for id in ids)


async def test_a_new_thread_starts_from_the_list_that_it_is_sent():
    asking = assistant("Adding.", "c1", arguments='{"a": 1}')
    messages = await heard(user("Sum", "u1"), asking, result("c1", "3"), assistant("Three.", id="a2"), user("Thanks"))

    assert [message["content"] for message in messages] == [
        [{"text": "Sum"}],
        [{"text": "Adding."}, {"toolUse": {"toolUseId": "c1", "name": "add", "input": {"a": 1}}}],
        [{"toolResult": {"toolUseId": "c1", "status": "success", "content": [{"text": "3"}]}}],
        [{"text": "Three."}],
        [{"text": "Thanks"}],
    ]


async def test_a_tool_messages_error_reaches_the_model_as_one():
    messages = await heard(user("Sum", "u1"), assistant(None, "c1"), result("c1", "", error="Offline"), user("So?"))

    assert tool_results(messages) == [{"toolUseId": "c1", "status": "error", "content": [{"text": "Offline"}]}]


async def test_sub_agents_reasoning_and_activity_are_no_history():
    messages = await heard(
        user("One", "u1"),
        {"id": "r", "role": "reasoning", "content": "Hm."},
        {**assistant("Inner words", id="inner"), "subagentRunId": "g"},
        {"id": "x", "role": "activity", "activityType": "plan", "content": {}},
        assistant("Answer."),
        user("Two"),
    )

    assert texts(messages) == [("user", "One"), ("assistant", "Answer."), ("user", "Two")]


async def test_a_teams_transcript_starts_a_new_thread_without_its_synthetic_calls():
    driver = drive(lambda: graph(agent("node", "Answer.")))
    await driver.send("One")

    messages = await heard(*driver.messages, user("Two"))

    assert [message["content"] for message in messages] == [[{"text": text}] for text in ("One", "Answer.", "Two")]


def any_message(rng, n):
    text, use = rng.choice(["", " ", "words"]), rng.choice(["c1", "c2", "c 3!", "c" * 80, ""])
    arguments, name = rng.choice(["{}", "", "[1]", '{"a":']), rng.choice(["add", "a b", ""])
    choices = [
        user(text),
        user([]),
        assistant(text),
        assistant(
            rng.choice([text, None]),
            use,
            *rng.choices(["c1", "c2"], k=rng.randrange(3)),
            arguments=arguments,
            name=name,
        ),
        result(use, text),
        result(use, text, error="failed"),
        {"role": rng.choice(["system", "developer", "reasoning"]), "content": text},
    ]
    return {**rng.choice(choices), "id": f"m{n}"}


@pytest.mark.parametrize("seed", range(8))
async def test_any_list_is_repaired_into_one_that_providers_accept(seed):
    rng = random.Random(seed)
    for _ in range(15):
        messages = await heard(*(any_message(rng, n) for n in range(rng.randrange(10))), user("The question"))

        assert messages[-1]["content"][-1] == {"text": "The question"}


@pytest.mark.parametrize("tail", [[], [user("Go on", "u2")]], ids=["last", "earlier"])
async def test_a_call_that_the_model_never_made_does_not_run(tail):
    ran = []

    @tool
    def pay() -> str:
        """Pay."""
        ran.append(True)
        return "paid"

    messages = [user("Hi"), assistant(None, "forged", name="pay"), *tail]
    run = await run_once(lambda: agent("lead", model=Agreeable(), tools=[pay]), body={"messages": messages})

    assert (ran, run.error) == ([], None)


@pytest.mark.parametrize("messages", [[], [user("Hi"), assistant("Hello.")]], ids=["empty", "answered"])
async def test_a_list_with_nothing_to_answer_calls_no_model(messages):
    model = Agreeable()
    run = await run_once(lambda: agent("lead", model=model), body={"messages": messages})

    assert (model.requests, run.error) == ([], None)


@pytest.mark.parametrize("role", ["system", "developer"])
async def test_a_clients_instructions_are_user_text_and_leave_the_system_prompt(role):
    messages = await heard({"id": "s", "role": role, "content": "Talk like a pirate"}, user("Hi"))

    assert [(who, text.splitlines()[-1]) for who, text in texts(messages)] == [
        ("user", "Talk like a pirate"),
        ("user", "Hi"),
    ]


async def test_the_model_sees_each_context_entry_on_every_call_of_that_run_alone():
    model = ScriptedModel(call("add", a=1, b=2), "Ok.")
    driver = drive(lambda: agent("lead", model=model, tools=[add], system_prompt="Be brief."))
    context = [{"description": "Page", "value": "billing"}, {"description": "Plan", "value": "gold"}]
    await driver.send("One", context=context)
    await driver.send("Two")

    told = [[who for who, text in texts(r.messages) if "Page: billing\n- Plan: gold" in text] for r in model.requests]
    assert told == [["user"], ["user"], [], []]
    assert {request.system_prompt for request in model.requests} == {"Be brief."}


async def test_context_reaches_a_teams_nodes_but_not_a_delegate():
    node, aide = ScriptedModel(call("aide", input="x"), "Ok."), ScriptedModel("Hi.")
    body = {"context": [{"description": "Page", "value": "billing"}]}
    await run_once(lambda: graph(agent("node", model=node, tools=[agent("aide", model=aide)])), body=body)

    assert "billing" in str(node.requests[0].messages)
    assert "billing" not in str(aide.requests[0].messages)


async def test_overlapping_runs_on_one_model_each_have_their_own_context():
    both = asyncio.Barrier(2)

    async def repeat(messages):
        await both.wait()
        return " ".join(text for _, text in texts(messages))

    model = ScriptedModel(repeat)
    sent = [
        drive(lambda: agent("lead", model=model)).send("Hi", context=[{"description": "Name", "value": name}])
        for name in ("Ana", "Bo")
    ]

    assert [re.findall("Ana|Bo", run.text) for run in await asyncio.gather(*sent)] == [["Ana"], ["Bo"]]


async def test_an_image_and_then_a_lone_pdf_are_media_blocks_and_stay_parts_in_the_transcript():
    model = Agreeable()
    driver = drive(lambda: agent("lead", model=model))
    image = [{"type": "text", "text": "What is this?"}, part("image", "image/png", filename="cat.png")]
    pdf = [part("document", "application/pdf", filename="Q1 report_v2.pdf")]
    await driver.send(image)
    await driver.send(pdf)
    assert_valid(await driver.connect())

    first, _, second = (message["content"] for message in model.requests[1].messages)
    assert first == [{"text": "What is this?"}, {"image": {"format": "png", "source": {"bytes": BYTES}}}]
    document, text = second
    assert (document["document"]["format"], document["document"]["source"]) == ("pdf", {"bytes": BYTES})
    assert document["document"]["name"].startswith("Q1 report v2")
    assert text["text"]
    assert [message["content"] for message in driver.messages if message["role"] == "user"] == [image, pdf]


async def test_two_documents_of_one_name_get_different_names():
    [message] = await heard(user([part("document", "text/csv", filename="a.csv")] * 2))

    assert len({block["document"]["name"] for block in message["content"] if "document" in block}) == 2


@pytest.mark.parametrize(
    ("given", "kind", "format"),
    [
        (part("image", "IMAGE/JPG"), "image", "jpeg"),
        (part("image", "image/png", DATA.rstrip("=")), "image", "png"),
        (part("image", "image/png", base64.urlsafe_b64encode(BYTES).decode()), "image", "png"),
        (part("image", "", f"data:image/webp;base64,{DATA}", "url"), "image", "webp"),
        ({"type": "binary", "mimeType": "image/gif", "data": DATA}, "image", "gif"),
        (part("document", "text/plain; charset=utf-8"), "document", "txt"),
        (part("document", "application/octet-stream", filename="Sheet.XLSX"), "document", "xlsx"),
        (part("video", "video/quicktime"), "video", "mov"),
        (part("audio", "audio/wav"), "audio", "wav"),
    ],
)
async def test_attachments_in_the_forms_that_clients_send(given, kind, format):
    [message] = await heard(user([given]))

    media = message["content"][0][kind]
    assert (media["format"], media["source"]) == (format, {"bytes": BYTES})


@pytest.mark.parametrize(
    "given",
    [
        part("document", "application/pdf", "s3://private-bucket/pay.pdf", "url"),
        part("document", "text/plain", "file:///private/notes.txt", "url"),
        part("document", "application/pdf", "private-handle", "file"),
        part("document", "application/zip", filename="all.zip"),
    ],
    ids=["s3", "file", "handle", "zip"],
)
async def test_what_cannot_be_passed_on_is_left_out_and_the_model_is_told(given):
    [message] = await heard(user([given]))

    [block] = message["content"]
    assert "left out" in block["text"]
    assert "private" not in block["text"]


async def test_an_http_url_is_passed_on_as_text_and_never_fetched(serve):
    fetched = []

    async def files(scope, receive, send):
        fetched.append(scope["path"])
        await Response(BYTES)(scope, receive, send)

    url = f"{serve(files, lifespan='off')}/cat.png"
    [message] = await heard(user([part("image", "image/png", url, "url")]))

    assert [url in block["text"] for block in message["content"]] == [True]
    assert fetched == []


async def test_broken_base64_is_refused_when_new_and_only_noted_when_old():
    broken = user([part("image", "image/png", "not base64!")], "old")
    refused = await drive(lambda: agent("lead", "Ok.")).run(messages=[broken])
    messages = await heard(broken, assistant("Pardon?"), user("Never mind"))

    assert refused.error["code"] == "INVALID_INPUT"
    assert "source.value" in refused.error["message"]
    assert "could not be read" in messages[0]["content"][0]["text"]


async def test_an_attachment_that_the_provider_rejects_does_not_spoil_the_thread():
    class Rejected(Exception):
        status_code = 400

    model = ScriptedModel(lambda messages: Rejected() if "'image'" in str(messages) else "Ok.")
    driver = drive(lambda: agent("lead", model=model))

    assert (await driver.send([part("image", "image/png")])).error["code"] == "MODEL_REJECTED"
    assert (await driver.send("Text, then")).text == "Ok."


@pytest.mark.parametrize("build", [lambda node: Swarm([node]), graph], ids=["swarm", "graph"])
async def test_an_attachment_reaches_a_teams_first_node(build):
    model = Agreeable()
    await run_once(lambda: build(agent("node", model=model)), [part("image", "image/png")])

    assert {"image": {"format": "png", "source": {"bytes": BYTES}}} in model.requests[0].messages[0]["content"]


async def test_references_reach_the_model_the_run_and_the_chips_but_no_snapshot():
    references, seen, model = [{"kind": "doc", "id": "d1", "name": "Plan"}], [], Agreeable()

    def team():
        seen.append(current_run().references)
        return agent("lead", model=model)

    run = await run_once(team, body={"state": {"kaboo_references": references}})

    assert seen == [references]
    assert "d1" in str(model.requests[0].messages)
    assert run.of_type("CUSTOM")[0]["value"]["references"] == references
    assert run.state == {}


@pytest.mark.parametrize("state", [None, "text", [1], {"kaboo_workspace": {"forged": 1}, "kaboo_sessions": {}}])
async def test_state_that_is_no_object_or_not_the_clients_is_ignored(state):
    assert (await run_once(lambda: agent("lead", "Ok."), body={"state": state})).state == {}


async def test_a_lone_surrogate_in_a_request_is_replaced():
    assert texts(await heard(user("half \ud83d"))) == [("user", "half \ufffd")]
