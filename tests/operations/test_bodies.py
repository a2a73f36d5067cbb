"""Bodies as real clients send them work like a clean one."""

import copy
import json

import pytest
from strands import Agent

from kaboo_agui.testing import Driver, ScriptedModel
from tests.operations.helpers import JSON

TEXT = "Grüße 😀"
CLEAN = {
    "threadId": "thread",
    "runId": "run",
    "messages": [
        {"id": "1", "role": "user", "content": "hi"},
        {
            "id": "2",
            "role": "assistant",
            "toolCalls": [{"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}],
        },
        {"id": "3", "role": "tool", "toolCallId": "c", "content": "found"},
        {"id": "4", "role": "assistant", "content": "Found it."},
        {
            "id": "5",
            "role": "user",
            "content": [
                {"type": "text", "text": TEXT},
                {"type": "image", "source": {"type": "data", "value": "aGk=", "mimeType": "image/png"}},
            ],
        },
    ],
    "tools": [{"name": "look", "description": "look"}],
}


def changed(change):
    body = copy.deepcopy(CLEAN)
    change(body)
    return json.dumps(body).encode()


def nulls(body):
    body |= dict.fromkeys(["state", "context", "forwardedProps", "parentRunId", "resume", "protocolVersion"])
    body["tools"][0] |= {"description": None, "parameters": None}
    for message in body["messages"]:
        for key in ("content", "name", "toolCalls", "error", "metadata", "subagentRunId"):
            message.setdefault(key, None)


def unknown_fields(body):
    for holder in (body, *body["messages"], *body["messages"][-1]["content"], *body["tools"]):
        holder["somethingNew"] = {"a": [1]}


def binary_part(body):
    body["messages"][-1]["content"][1] = {"type": "binary", "mimeType": "image/png", "data": "aGk="}


def data_url(body):
    body["messages"][-1]["content"][1]["source"] = {"type": "url", "value": "data:image/png;base64,aGk="}


def snake_case(body):
    body["thread_id"], body["run_id"] = body.pop("threadId"), body.pop("runId")
    body["messages"][1]["tool_calls"] = body["messages"][1].pop("toolCalls")
    body["messages"][2]["tool_call_id"] = body["messages"][2].pop("toolCallId")


def other_empties(body):
    body |= {"state": [], "context": [], "forwardedProps": "", "resume": []}


RAW = json.dumps(CLEAN, ensure_ascii=False).encode()
FORMS = {
    "byte-order mark": (b"\xef\xbb\xbf" + RAW, JSON),
    "charset": (RAW, {"content-type": "application/json; charset=utf-8"}),
    "capitals": (RAW, {"content-type": "Application/JSON;charset=UTF-8"}),
    "indented with CRLF": (json.dumps(CLEAN, indent=2).replace("\n", "\r\n").encode() + b"\r\n", JSON),
    **{
        change.__name__: (changed(change), JSON)
        for change in (nulls, unknown_fields, binary_part, data_url, snake_case, other_empties)
    },
}


@pytest.mark.parametrize("path", ["agent/default/run", "agent/default/events"])
@pytest.mark.parametrize("form", FORMS)
async def test_the_model_gets_what_a_clean_body_gives_it(make_app, path, form):
    model = ScriptedModel("Hello.")

    for body, headers in [(RAW, JSON), FORMS[form]]:
        app = make_app(agents=lambda: Agent(model=model, callback_handler=None))
        assert "Hello." in (await Driver(app).http.post(path, content=body, headers=headers)).text

    clean, other = ([[m["content"] for m in request.messages], request.tools] for request in model.requests)
    assert other == clean and clean[0][-1][0] == {"text": TEXT}


async def test_half_an_emoji_is_replaced_and_a_nul_is_kept(make_app, store_url):
    driver = Driver(make_app(store_url))

    await driver.send("cut \ud83d and \x00", state={"note": "\x00"})
    run = await driver.send("recall")

    assert (run.text, run.state) == ("cut \ufffd and \x00\nrecall", {"note": "\x00"})


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (RAW[:-1], 400, "not JSON"),
        (json.dumps(CLEAN).encode("utf-16"), 400, "UTF-8"),
        (b"[]", 422, "JSON object"),
        (changed(lambda body: body.pop("threadId")), 422, "threadId"),
        (changed(lambda body: body["messages"][2].pop("toolCallId")), 422, "messages.2"),
    ],
    ids=["empty", "cut short", "utf-16", "a list", "no thread", "no call id"],
)
async def test_a_body_that_cannot_be_read_gets_its_cause(make_app, body, status, cause):
    response = await Driver(make_app()).http.post("invocations", content=body, headers=JSON)

    assert response.status_code == status and cause in response.json()["error"]["message"]
