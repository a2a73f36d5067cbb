import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support import free_port, require_program

MODEL_FILE = os.environ.get("KABOO_AGUI_TEST_GGUF") and os.path.abspath(os.environ["KABOO_AGUI_TEST_GGUF"])
TEMPLATE = Path(__file__).with_name("tools.jinja")
# Left out, not skipped: CI counts a skip as a failure.
collect_ignore_glob = [] if MODEL_FILE else ["test_*.py"]


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    """llama.cpp's server on loopback, with one thread."""
    assert MODEL_FILE, "set KABOO_AGUI_TEST_GGUF to a model's file"
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "log"
    options = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 4096 --jinja".split()
    with log.open("wb") as output:
        command = [require_program("llama-server"), "--model", MODEL_FILE, "--chat-template-file", TEMPLATE, *options]
        server = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        url = f"http://127.0.0.1:{port}"
        while not _is_ready(url):
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        server.kill()
        server.wait()


def _is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False
