"""A stand-in for model providers, to serve on loopback. It speaks enough of three APIs for their real SDKs."""

import json
import uuid

from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route


class Provider(Starlette):
    """`reply(body)` gives text, or for OpenAI's API a `call(...)` too. `requests` has each body, with `port`."""

    def __init__(self, reply):
        apis = {"/chat/completions": _openai, "/v1/messages": _anthropic, "/api/chat": _ollama}
        super().__init__(routes=[Route(path, self._endpoint(api), methods=["POST"]) for path, api in apis.items()])
        self.reply = reply
        self.requests = []

    def _endpoint(self, api):
        async def respond(request):
            body = await request.json()
            self.requests.append({"port": request.client.port, **body})
            return StreamingResponse(iter(["".join(api(self.reply(body)))]), media_type="text/event-stream")

        return respond


def _openai(reply):
    def chunk(*choices, **rest):
        return f"data: {json.dumps({'id': 'c', 'object': 'chat.completion.chunk', 'choices': choices, **rest})}\n\n"

    if isinstance(reply, str):
        deltas = [{"content": letter} for letter in reply]
    else:
        start = {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": {"name": reply.name}}
        fragments = [{"index": 0, "function": {"arguments": letter}} for letter in reply.arguments]
        deltas = [{"tool_calls": [part]} for part in (start, *fragments)]
    yield from (chunk({"index": 0, "delta": delta}) for delta in deltas)
    yield chunk({"index": 0, "delta": {}, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"})
    yield chunk(usage={"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15})
    yield "data: [DONE]\n\n"


def _anthropic(text):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    for event in (
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ):
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _ollama(text):
    counts = {"prompt_eval_count": 10, "eval_count": 5, "total_duration": 1}
    yield json.dumps({"message": {"role": "assistant", "content": text}, "done": True, "done_reason": "stop", **counts})
