"""Lending the bytes of a case's files to a call that is really made."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from eval_assets.core.case_files import CaseFile, Part, as_part, name_of
from eval_assets.core.errors import CallFailed, InputError
from eval_assets.core.scalars import MEGABYTE
from eval_assets.core.temporary import temporary_folder
from eval_assets.store.files import Files

MOST_LENT = 32 * MEGABYTE  # at one time; a call holds several copies of its files while it is sent


class FileLender:
    """Reads files from the store. Calls wait their turn, so that memory does not grow with the suite."""

    def __init__(self, stored: Files | None = None) -> None:
        self._stored, self._lent = stored, 0
        self._turn, self._returned = asyncio.Lock(), asyncio.Event()

    def keep(self, paths: Mapping[Path, str]) -> None:
        """Store those of a project's files that are new. `paths` has their hashes."""
        if not (paths and self._stored):
            return
        self._stored.begin_use()
        known = self._stored.hashes()
        for sha256, path in {sha256: path for path, sha256 in paths.items() if sha256 not in known}.items():
            content = path.read_bytes()
            if hashlib.sha256(content).hexdigest() != sha256:
                raise InputError("the file was edited while it was read. Try again.", file=path.name)
            self._stored.keep(sha256, content)

    @asynccontextmanager
    async def parts(self, files: Sequence[CaseFile]) -> AsyncIterator[list[Part]]:
        """Give files as the parts of a chat message."""
        async with self._room_for(files):
            parts = [as_part(name_of(file), self._read(file)) for file in files]
            try:
                yield parts
            finally:
                parts.clear()

    @asynccontextmanager
    async def copies(self, files: Sequence[CaseFile]) -> AsyncIterator[tuple[CaseFile, ...]]:
        """Give files with the paths of temporary copies, so that code can neither alter nor mistake them."""
        if not files:
            yield ()
            return
        async with self._room_for(files):
            with temporary_folder() as folder:
                paths = [folder / str(number) / name_of(file) for number, file in enumerate(files)]
                for path, file in zip(paths, files, strict=True):
                    path.parent.mkdir()
                    path.write_bytes(self._read(file))
                yield tuple(
                    CaseFile(path=str(path), sha256=file["sha256"])
                    for path, file in zip(paths, files, strict=True)
                )

    @asynccontextmanager
    async def _room_for(self, files: Sequence[CaseFile]) -> AsyncIterator[None]:
        size = sum((self._stored and self._stored.size(file["sha256"])) or 0 for file in files)
        if size:
            async with self._turn:
                while self._lent and self._lent + size > MOST_LENT:
                    self._returned.clear()
                    await self._returned.wait()
        self._lent += size
        try:
            yield
        finally:
            self._lent -= size
            self._returned.set()

    def _read(self, file: CaseFile) -> bytes:
        content = self._stored.read(file["sha256"]) if self._stored else None
        if content is None:
            raise CallFailed(
                f"Neither the store nor the project has this version of the file {file['path']}."
            )
        return content
