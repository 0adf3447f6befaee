"""A git branch that keeps what must outlive a CI cache. Its files are only ever added, so writers never conflict."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

from eval_assets.git.commands import GitError, git, git_bytes
from eval_assets.github.fetching import AUTHOR
from eval_assets.runs.stored import needs_of, revise, trend_records
from eval_assets.store.sharing import PIN_REQUEST
from eval_assets.store.store import Store

NAME_FACT = "data branch"
PUSH_ATTEMPTS = 6


def branch_in_use(store: Store) -> str | None:
    """Name the data branch that the store has used, if any."""
    name: str | None = store.facts.read(NAME_FACT)
    return name


class DataBranch:
    """Shares a store's records through a branch of origin."""

    def __init__(self, store: Store, repository: Path, name: str, *, is_job: bool = False) -> None:
        """Only a CI job writes results there. Any other machine adds its spending and its pins' commits."""
        self._store, self._sharing, self._repository = store, store.sharing, repository
        self._name, self._is_job = name, is_job
        self._ref, self._tracking = f"refs/heads/{name}", f"refs/remotes/origin/{name}"
        # A ledger on Postgres is shared already.
        self.is_used = bool(name) and store.database.is_local and "origin" in self._git("remote").split()

    def pull(self) -> str | None:
        """Take in the packs that are new. Gives the branch's tip."""
        if not self.is_used:
            return None
        if not self._is_job:  # first, since a run whose answers are replaced loses its pin
            self._request_pins()
        tip = None
        if self._git("ls-remote", "origin", self._ref):
            self._git("fetch", "--quiet", "--no-tags", "origin", f"+{self._ref}:{self._tracking}")
            tip = self._git("rev-parse", self._tracking)
        blobs = {entry.split()[2] for entry in self._entries(tip) if entry.endswith(".jsonl.gz")}
        if not self._sharing.packs() <= blobs:  # the branch was rewritten
            self._sharing.forget()
        new, ours = (
            sorted(blobs - self._sharing.packs()),
            self._store.run_records.ids() - self._sharing.runs(),
        )
        replaced = [
            self._sharing.take_in(blob, git_bytes(self._repository, "cat-file", "blob", blob)) for blob in new
        ]
        if any(replaced):  # another job made the same calls at the same time
            revise(self._store, ours)
        if branch_in_use(self._store) != self._name:
            self._store.facts.keep(NAME_FACT, self._name)
        return tip

    def push(self) -> None:
        """Send the records that the branch lacks."""
        for attempt in range(PUSH_ATTEMPTS if self.is_used else 0):
            tip = self.pull()
            if not (packs := self._new_packs()):
                return
            entries = [*self._entries(tip), *(f"100644 blob {blob}\t{blob}.jsonl.gz" for blob in packs)]
            tree = git(self._repository, "mktree", stdin="".join(f"{entry}\n" for entry in entries))
            parent = ["-p", tip] if tip else []
            commit = git(
                self._repository, "commit-tree", tree, *parent, "-m", "Add records [skip ci]", settings=AUTHOR
            )
            try:
                self._git("push", "--quiet", "--no-verify", "origin", f"{commit}:{self._ref}")
            except GitError:
                if attempt == PUSH_ATTEMPTS - 1 or self.pull() == tip:  # then no other job was in the way
                    raise
                time.sleep(random.uniform(0, attempt))
            else:
                for blob, pack in packs.items():
                    self._sharing.take_in(blob, pack)
                return

    def _new_packs(self) -> dict[str, bytes]:
        suites = self._store.run_records.suites()
        packs = self._results() if self._is_job else self._sharing.new_packs_without_results(suites)
        store = ("hash-object", "-w", "--stdin")
        return {git_bytes(self._repository, *store, stdin=pack).decode().strip(): pack for pack in packs}

    def _results(self) -> Iterator[bytes]:
        shared = self._sharing.runs()
        records = [record for record in trend_records(self._store) if record.run_id not in shared]
        needs = needs_of(self._store, records)
        return self._sharing.new_packs([record.run_id for record in records], needs.versions, needs.calls)

    def _request_pins(self) -> None:
        store = self._store
        for suite in store.run_records.suites():
            pin, known = store.trend.latest_pin(suite), store.facts.read(PIN_REQUEST + suite)
            if pin and pin.commit and (known is None or known["time"] < pin.time.isoformat()):
                store.facts.keep(PIN_REQUEST + suite, {"commit": pin.commit, "time": pin.time.isoformat()})

    def _entries(self, tip: str | None) -> list[str]:
        return self._git("ls-tree", "--full-tree", tip).splitlines() if tip else []

    def _git(self, *arguments: str) -> str:
        return git(self._repository, *arguments)
