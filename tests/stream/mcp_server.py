"""An MCP server on stdio. It speaks the wire itself, as the SDK's server takes seconds to import."""

import json
import os
import sys

TOOLS = [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ("pid", "refuse", "crash")]


def answer(method, params):
    if method == "initialize":
        info = {"name": "test", "version": "1"}
        return {
            "result": {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
        }
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    if params["name"] == "crash":
        return {"error": {"code": -32603, "message": "password=hunter2"}}
    text = str(os.getpid()) if params["name"] == "pid" else "No seats left"
    return {"result": {"content": [{"type": "text", "text": text}], "isError": params["name"] == "refuse"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
