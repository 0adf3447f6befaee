"""PostgreSQL and Redis on loopback, in temporary folders."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2
import pytest

REPOSITORY = Path(__file__).parents[2]
PASSWORD = "p%40ss-of-the-tests"  # p@ss…, as it is written in an address


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_program(name):
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(
        f"PostgreSQL's {name} is missing."
    )


class Postgres:
    def __init__(self, port):
        self._server = f"postgresql://evals:{PASSWORD}@127.0.0.1:{port}"

    def new_database(self):
        """Its address, in the plain form that users type."""
        name = f"test_{uuid.uuid4().hex}"
        with closing(psycopg2.connect(f"{self._server}/postgres")) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"create database {name}")
        return f"{self._server}/{name}"


@contextmanager
def running_postgres():
    initdb, postgres, is_ready = map(postgres_program, ("initdb", "postgres", "pg_isready"))
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD.replace("%40", "@"))
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        creation = ["-D", "data", "-U", "evals", "-A", "md5", "--pwfile=password", "-E", "UTF8", "--locale=C"]
        subprocess.run([initdb, *creation, "--no-sync"], check=True, **options)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        command = [postgres, "-D", "data", "-F", "-k", "", *address]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
            try:
                until(lambda: subprocess.run([is_ready, "-q", *address]).returncode == 0)
                yield Postgres(port)
            finally:
                server.send_signal(signal.SIGQUIT)


@contextmanager
def running_redis(folder):
    program, port = shutil.which("redis-server") or pytest.skip("redis-server is missing."), free_port()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: _listens(port))
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.kill()


def dagster_on_postgres(home):
    home.mkdir()
    shutil.copy(REPOSITORY / "dagster-postgres.yaml", home / "dagster.yaml")
    return str(home)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
