"""Agents inside an app that you already have. kaboo-react's `runtimeUrl` is then `http://localhost:8000/agents`.

After `pip install fastapi`, run it with `kaboo-agui serve examples/fastapi_mount.py:app --dev`.
Under plain uvicorn, shut the mounted app down as docs/deployment.md shows.
"""

from fastapi import FastAPI
from strands import Agent

from kaboo_agui import create_app
from kaboo_agui.testing import ScriptedModel


def assistant() -> Agent:
    return Agent(name="assistant", model=ScriptedModel("Hello from inside FastAPI."), callback_handler=None)


app = FastAPI()
app.mount("/agents", create_app(assistant))


@app.get("/version")
def version() -> dict[str, str]:
    return {"version": "1.0"}
