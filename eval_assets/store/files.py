"""The files that cases name, each kept once under the hash of its bytes."""

import re

import sqlalchemy as sa

from eval_assets.store.database import Repository
from eval_assets.store.documents import Snapshots
from eval_assets.store.tables import compact_json, files

REFERENCE = re.compile(r'"sha256":"([0-9a-f]{64})"')


class Files(Repository):
    """The bytes behind each hash in a case's `files`."""

    def hashes(self) -> set[str]:
        """List the stored files."""
        return set(self._database.values(sa.select(files.c.sha256)))

    def begin_use(self) -> None:
        """Hold off pruning."""
        self._database.begin_work()

    def keep(self, sha256: str, content: bytes) -> None:
        """Store a file, unless it is there."""
        self._database.add(files, [{"sha256": sha256, "content": content}])

    def size(self, sha256: str) -> int | None:
        """Count a file's bytes, if it is stored."""
        query = sa.select(sa.func.length(files.c.content)).filter_by(sha256=sha256)
        return next(iter(self._database.values(query)), None)

    def read(self, sha256: str) -> bytes | None:
        """Return a file's bytes, if it is stored."""
        return next(iter(self._database.values(sa.select(files.c.content).filter_by(sha256=sha256))), None)

    def remove_unused(self, snapshots: Snapshots) -> None:
        """Delete the files that no snapshot names. Only for one who holds the work lock alone."""
        unused = self.hashes()
        for version in snapshots.versions():
            if not unused:
                return
            unused.difference_update(REFERENCE.findall(compact_json(snapshots.read(version))))
        self._database.remove({files.c.sha256: unused})
