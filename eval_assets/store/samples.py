"""Sample numbers. A new one is what makes the models answer again."""

import time

import sqlalchemy as sa

from eval_assets.hashing import digest
from eval_assets.store.database import Database
from eval_assets.store.tables import samples


class Samples:
    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self, suite: str, subject: str, beside: int | None = None) -> int:
        """The subject's latest sample.

        A new subject joins `beside` or else the suite's latest, so that their shared calls are reused.
        """
        query = sa.select(samples.c.subject, sa.func.max(samples.c.number)).where(samples.c.suite == suite)
        newest: dict[str, int] = {row[0]: row[1] for row in self._database.rows(query.group_by("subject"))}
        if subject not in newest:
            newest[subject] = max(newest.values(), default=0) if beside is None else beside
            self.add(suite, subject, newest[subject])
        return newest[subject]

    def fresh(self, suite: str, subject: str) -> int:
        """A number that no call has used. It comes from the clock, so that merged stores do not share it."""
        [(highest,)] = self._database.rows(sa.select(sa.func.max(samples.c.number)))
        number = max(time.time_ns() // 1000, (highest or 0) + 1)
        self.add(suite, subject, number)
        return number

    def add(self, suite: str, subject: str, number: int) -> None:
        row = {
            "id": digest([suite, subject, number], 32),
            "suite": suite,
            "subject": subject,
            "number": number,
        }
        self._database.add(samples, [row])
