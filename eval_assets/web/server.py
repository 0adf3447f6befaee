"""Listening."""

import errno
import socket

import uvicorn

from eval_assets.errors import InputError
from eval_assets.store.store import Store
from eval_assets.web.access import Access
from eval_assets.web.app import create_app
from eval_assets.web.workbench import RecallingEngine


def serve(store: Store, access: Access, port: int) -> None:
    """Until the process is interrupted."""
    with _listen(access.host, port) as listener, RecallingEngine(store) as engine:
        engine.warm_up()
        config = uvicorn.Config(
            create_app(engine, access), log_level="warning", ws="none", timeout_graceful_shutdown=3
        )
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(access.host, access.host)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"The workbench is at {address} (Ctrl+C stops it).", flush=True)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Give another with --port, or 0 for any free one."
            ) from None
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from None
