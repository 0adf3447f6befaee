"""The results of work that is free but slow, such as parsing a large file. Any of them may be lost."""

import gzip
import hashlib
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

import msgspec

from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets

Kept = TypeVar("Kept")
MOST_BYTES, MOST_ENTRIES = 256 * 2**20, 256
SUFFIX = ".eval-work"  # a store may share its folder, and so this one, with the user's files
PACKAGE = Path(__file__).parents[1]


class WorkCache:
    """Values by key, in a store's folder. A key must hold all that its value was made from, except the program."""

    def __init__(self, store_folder: Path) -> None:
        self._folder = store_folder / "cache"

    def find(self, key: Any, kind: type[Kept]) -> Kept | None:
        """Read a value. One that is damaged, or holds what is now known to be a secret, counts as missing."""
        with suppress(OSError, EOFError, zlib.error, msgspec.DecodeError):
            content = gzip.decompress((path := self._path(key)).read_bytes())
            if not Secrets().occur_in(content):
                path.touch()
                return msgspec.msgpack.decode(content, type=kind)
            path.unlink()
        return None

    def keep(self, key: Any, value: object) -> None:
        """Store a value if it holds no secret and MessagePack can spell it, and drop the least recently used."""
        with suppress(OSError, OverflowError, TypeError, UnicodeError):
            if not Secrets().occur_in(content := msgspec.msgpack.encode(value)):
                self._folder.mkdir(exist_ok=True)
                with NamedTemporaryFile(dir=self._folder, suffix=SUFFIX, delete=False) as file:
                    file.write(gzip.compress(content, compresslevel=1))
                os.replace(file.name, self._path(key))
                self._trim()

    def once(self, key: Any, kind: type[Kept], make: Callable[[], Kept]) -> Kept:
        """Read a value, or else make and keep it."""
        if (value := self.find(key, kind)) is None:
            self.keep(key, value := make())
        return value

    def clear(self) -> None:
        """Remove every value."""
        for path in self._folder.glob(f"*{SUFFIX}"):
            path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self._folder / (digest([PROGRAM, key], 32) + SUFFIX)

    def _trim(self) -> None:
        files = {path: path.stat() for path in self._folder.glob(f"*{SUFFIX}")}
        size = 0
        for count, path in enumerate(sorted(files, key=lambda path: -files[path].st_mtime_ns), 1):
            size += files[path].st_size
            if size > MOST_BYTES or count > MOST_ENTRIES:
                path.unlink()


def _program() -> str:
    """Hash our own source, and the releases of Python and of every installed package."""
    found = hashlib.sha256(sys.version.encode())
    for path in sorted(PACKAGE.rglob("*.py")):
        found.update(path.read_bytes())
    installed = {info.name for folder in sys.path for info in Path(folder).glob("*.*-info")}
    return digest([found.hexdigest(), sorted(installed)], 32)


PROGRAM = _program()  # now, since an upgrade may replace the files under a worker that keeps running
