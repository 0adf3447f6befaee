import asyncio
import http.client
import os
import socketserver
import threading

import pytest

from eval_assets.core.answers import Answer, Passage
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed, InputError, RunStopped
from eval_assets.core.settings import TargetConfig
from eval_assets.targets.http import HttpTarget
from eval_assets_tests.support.model_server import ModelServer, Reply

CASE = Case("a", "Why?", expected=("Because",), vars={"plan": "pro"}, metadata={"note": "Because"})
JSON = {"Content-Type": "application/json"}


def ask(server, **settings):
    async def once():
        target = HttpTarget(TargetConfig(http=f"{server.url}/ask/", **settings))
        try:
            return await target.complete(CASE)
        finally:
            await target.aclose()

    return asyncio.run(once())


def test_the_case_is_posted_without_its_expected_answer():
    with ModelServer(lambda request: Reply(raw="So")) as server:
        assert ask(server).latency > 0
    [request] = server.requests
    assert (request.path, request.body) == ("/v1/ask/", {"id": "a", "input": "Why?", "vars": {"plan": "pro"}})
    assert request.headers["content-type"] == "application/json"


@pytest.fixture
def all_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda address: monkeypatch.setenv("ALL_PROXY", address)


class SocksProxy(socketserver.StreamRequestHandler):
    """Accepts a SOCKS5 connection to an IPv4 address, and answers the request itself."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.wfile.write(b"\5\0" + self.rfile.read(10)[2:])
        self.rfile.readline()
        self.rfile.read(int(http.client.parse_headers(self.rfile)["content-length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: 5\r\n\r\nsocks")


def test_no_call_goes_around_the_proxy_in_all_proxy(all_proxy):
    with ModelServer(lambda _: Reply(raw="target")) as server:
        with ModelServer(lambda _: Reply(raw="proxy")) as proxy:
            all_proxy(proxy.url.removesuffix("/v1"))
            assert ask(server).answer.text == "proxy"
        with socketserver.TCPServer(("127.0.0.1", 0), SocksProxy) as socks:
            for scheme in ("socks5", "socks5h"):
                all_proxy(f"{scheme}://127.0.0.1:{socks.server_address[1]}")
                threading.Thread(target=socks.handle_request, daemon=True).start()
                assert ask(server).answer.text == "socks"
        with pytest.raises((CallFailed, RunStopped), match="no connection"):
            ask(server, retries=0)
        all_proxy("socks://127.0.0.1")
        with pytest.raises(InputError, match="socks5://HOST:PORT"):
            ask(server)
    assert not server.requests


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (Reply(raw="007 é"), Answer("007 é")),
        (Reply(raw='{"plan": 1}'), Answer('{"plan": 1}')),
        (Reply(json="So \ud800"), Answer("So \ufffd")),
        (
            Reply(json={"output": "So", "context": [{"source": "kb", "text": "T"}]}),
            Answer("So", context=(Passage("kb", "T"),)),
        ),
    ],
)
def test_the_content_type_says_whether_a_reply_is_text_or_json(reply, answer):
    with ModelServer(lambda request: reply) as server:
        assert ask(server).answer == answer


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply(json={"output": None}), CallFailed),
        (Reply(raw="{", headers=JSON), CallFailed),
        (Reply(status=400), CallFailed),
        (Reply(status=401), RunStopped),
        (Reply(status=404), InputError),
        (Reply(status=307, headers={"Location": "/other"}), InputError),
    ],
)
def test_a_lasting_error_is_not_retried(reply, error):
    with ModelServer(lambda request: reply) as server, pytest.raises(error):
        ask(server)
    assert server.calls() == 1


def test_passing_faults_are_retried():
    replies = [Reply(status=503), Reply(drop=True), Reply(raw="So")]
    with ModelServer(lambda request: replies.pop(0)) as server:
        assert ask(server).answer.text == "So"


def test_a_dead_server_stops_the_run():
    with ModelServer(lambda request: "") as server, pytest.raises(RunStopped, match="no connection"):
        server.stop()
        ask(server, retries=1)


def test_a_secret_header_is_sent(monkeypatch):
    monkeypatch.setenv("LOGIN", "abc-0123456789")
    with ModelServer(lambda request: Reply(raw=request.headers["authorization"].split()[1])) as server:
        assert ask(server, headers={"Authorization": "Bearer ${LOGIN}"}).answer.text == "abc-0123456789"


@pytest.mark.parametrize("content_type", ["text/event-stream", "text/plain"])
def test_a_stream_of_events_is_never_taken_for_the_answer(content_type):
    stream = Reply(raw="data: Item 1 \n\ndata: costs 3 dollars.\n\n", headers={"Content-Type": content_type})
    with ModelServer(lambda _: stream) as server, pytest.raises(CallFailed, match="`reply`"):
        ask(server)
