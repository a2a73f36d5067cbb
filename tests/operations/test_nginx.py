"""Two servers behind a real nginx, set up as the deployment page says."""

import asyncio
import os
import re
import subprocess
import time
from contextlib import suppress

import httpx
import pytest
from websockets.asyncio.client import connect

from kaboo_agui.server import _streams
from kaboo_agui.testing import Driver
from tests.operations.helpers import held, payments, release, socket_url, tab
from tests.support import ROOT, assert_valid, free_port, require_program

IDLE_SECONDS = 3


@pytest.fixture
def url(served_app, sqlite_url, tmp_path, monkeypatch):
    nginx, port = require_program("nginx", "/usr/sbin"), free_port()
    monkeypatch.setattr(_streams, "HEARTBEAT_SECONDS", IDLE_SECONDS / 6)
    first, second = (served_app(sqlite_url, hosts=["chat.example.com", "127.0.0.1"]) for _ in range(2))
    config = re.search(r"```nginx\n(.*?)```", (ROOT / "docs" / "deployment.md").read_text(), re.S)[1]
    for documented, ours in {
        "127.0.0.1:8000;": f"{first.removeprefix('http://')};",
        "127.0.0.1:8001;": f"{second.removeprefix('http://')};",
        "listen 80;": f"listen 127.0.0.1:{port};",
        "timeout 60s;": f"timeout {IDLE_SECONDS}s;",
    }.items():
        assert documented in config
        config = config.replace(documented, ours)
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    user = "user root;" if os.geteuid() == 0 else ""
    (tmp_path / "nginx.conf").write_text(
        f"{user} daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {config} }}"
    )
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(url := f"http://127.0.0.1:{port}/agents", process)
            yield url
        finally:
            process.terminate()


def wait_for(url, process):
    while process.poll() is None:
        with suppress(httpx.ConnectError):
            return httpx.get(f"{url}/ping", trust_env=False, verify=False)
        time.sleep(0.02)
    raise AssertionError("nginx did not start")


async def test_a_stream_is_not_held_back_and_outlasts_the_idle_timeout(url):
    run = await held(tab(url))
    followers = [tab(url).connect() for _ in range(2)]

    await asyncio.sleep(IDLE_SECONDS + 1)
    release()

    for each in (run, *followers):
        assert_valid(await each)
        assert each.text == "Holding on.\n\nDone."


async def test_a_page_of_the_proxys_own_name_uploads_pauses_and_resumes(url):
    driver = Driver(url, headers={"host": "chat.example.com", "origin": "https://chat.example.com"})

    await driver.send("pay rent", forwardedProps={"large": "x" * 3_000_000})

    assert ((await driver.approve()).text, payments()) == ("Done.", ["rent"])


async def test_a_websocket_passes(url):
    async with connect(socket_url(url), proxy=None) as socket:
        await socket.send('{"prompt": "hi"}')

        assert "Hello." in await socket.recv() + await socket.recv()
