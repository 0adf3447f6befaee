"""The client against a server that this project did not write."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

from eval_assets.core.errors import InputError
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.hosted import HostedChat

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMAND = Path(sys.executable).with_name("transformers")

pytestmark = pytest.mark.skipif(
    not (COMMAND.exists() and all(map(find_spec, ["torch", "fastapi", "uvicorn"]))),
    reason="`transformers serve` is not installed: it comes with the `local` and `dev` extras",
)


@pytest.fixture
def url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path / "serve.log"
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    with log.open("w") as output:
        server = subprocess.Popen(
            [COMMAND, "serve", MODEL, *options], stdout=output, stderr=output, env=os.environ | quiet
        )
    try:
        give_up = time.monotonic() + 300
        while not listening(port):
            assert server.poll() is None and time.monotonic() < give_up, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_transformers_serve_answers_cuts_off_and_rejects_a_setting(url):
    async def ask(**params):
        chat = HostedChat("smol", ModelConfig(model=MODEL, base_url=url, params={"temperature": 0, **params}))
        try:
            return await chat.complete([{"role": "user", "content": "What is the capital of France?"}])
        finally:
            await chat.aclose()

    completion = asyncio.run(ask(max_tokens=12))
    assert "Paris" in completion.answer.text
    assert completion.model.startswith(MODEL)
    assert completion.usage.input > 7
    assert 0 < completion.usage.output <= 12
    assert asyncio.run(ask(max_tokens=2)).answer.cut_off
    with pytest.raises(InputError, match="setting `tempreture`"):
        asyncio.run(ask(tempreture=0))
