"""The files that differ between two checkouts, diffed after their secrets are masked."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from eval_assets.core.diffs import Diff, DiffPart, unified
from eval_assets.core.formatting import counted, some_of
from eval_assets.core.secrets import VARIABLE, Secrets, without_secrets
from eval_assets.core.workspace import Workspace
from eval_assets.usercode.listing import LINK_MODE

LARGEST_FILE, MOST_READ = 1_000_000, 6_000_000  # bytes
MOST_FILES = 300
SECRET_FILE = re.compile(
    r"(^|/)(\.env(rc|[._-][^/]*)?|[^/]+\.(env|pem|key|tfvars)|\.(netrc|npmrc|pypirc|pgpass|git-credentials))$"
)
# Any other file that git does not track may be a log of production, or a download with a key.
SOURCE_FILE = re.compile(r"\.(py|[cm]?[jt]sx?|md|j2|jinja2?)$")
SETTINGS_FILE = re.compile(r"\.(ya?ml|ini|cfg|conf|properties)$")
QUOTED_SETTING = re.compile(
    r"""(?<![\w-])([\w-]++)["']?\]?(?:: ?\w++)? *+[=:]=? *+["']([^"'\n]{1,512}+)(?=["'])"""
)
BARE_SETTING = re.compile(r"""^[ \t-]*+([\w.-]++) *+[=:] *+([^\s"'{\[|>][^\r\n]*+)""", re.MULTILINE)
SHELL_SETTING = re.compile(r"""(?<![\w-])([A-Z][A-Z\d_]*+)=([^\s"'$(),]++)(?!\S)""")


@dataclass(frozen=True)
class Side:
    """A checkout, with what `list_files` gave for it."""

    workspace: Workspace
    files: Mapping[str, str]

    def size(self, name: str) -> int:
        path = self.workspace.repository / name
        return path.lstat().st_size if name in self.files and os.path.lexists(path) else 0

    def read(self, name: str) -> bytes:
        """Read a file. A link is never followed."""
        path = self.workspace.repository / name
        if name in self.files and path.is_symlink():
            top = os.fsencode(self.workspace.repository)
            return b"a link to " + os.fsencode(os.readlink(path)).removeprefix(top + b"/")
        return path.read_bytes() if name in self.files and path.is_file() else b""


def diff_files(
    base: Side,
    change: Side,
    shared: Collection[str],
    ignored: Sequence[str],
    untracked: Collection[str],
    rank: Callable[[str], int],
) -> Diff:
    """Diff every file that differs, lowest `rank` first. Shared, ignored and untracked data is only named."""
    names = {name for name, _ in base.files.items() ^ change.files.items() if name not in shared}
    ordered = sorted(names, key=lambda name: (rank(name), name))
    notes, lines, left = {}, {}, MOST_READ
    for name in ordered[:MOST_FILES]:
        notes[name], sizes = _what_happened(base, change, name), [base.size(name), change.size(name)]
        if SECRET_FILE.search(name):
            notes[name] += "; not shown, since it may hold secrets"
        elif name in untracked and not SOURCE_FILE.search(name):
            notes[name] += "; not shown until git tracks it"
        elif max(sizes) > LARGEST_FILE or sum(sizes) > left:
            notes[name] += f"; too large to show here ({max(sizes):,} bytes)"
        elif b"\0" in b"".join(contents := [base.read(name), change.read(name)]):
            notes[name] += f"; binary ({max(sizes):,} bytes)"
        else:
            old, new = (_lines(masked(name, content)) for content in contents)
            lines[name], left = unified(old, new, names_places=True), left - sum(sizes)
            if not lines[name] and notes[name] == "edited":
                notes[name] += "; only in a secret, in line endings or in bytes that are no text"
    rest = ordered[MOST_FILES:]
    remarks = {
        f"Not shown: {counted(len(rest), 'more file')} ({some_of(rest)}).": rest,
        f"Both sides got the same copy of {some_of(sorted(shared))}. Shared files are never shown.": shared,
        f"Git ignores {some_of(ignored)}. Ignored files are no part of the change.": ignored,
    }
    return Diff(
        differences=[
            DiffPart(title=Secrets().mask(name), note=note, lines=lines.get(name, []))
            for name, note in notes.items()
        ],
        notes=[Secrets().mask(remark) for remark, applies in remarks.items() if applies],
    )


def _what_happened(base: Side, change: Side, name: str) -> str:
    if name not in base.files or name not in change.files:
        return "added" if name in change.files else "deleted"
    old, new = (side.files[name].split()[0] for side in (base, change))
    return "edited" if old == new or LINK_MODE in (old, new) else f"mode changed from {old[3:]} to {new[3:]}"


def masked(name: str, content: bytes) -> str:
    """Mask the file as a whole, since a hunk may hold only the middle of a private key."""

    def blanked(found: re.Match[str]) -> str:
        is_plain = VARIABLE.search(found[2]) or found[1].lower() == "code"  # a credential only in a URL
        value = found[2] if is_plain else without_secrets(found[1], found[2])
        return found[0].removesuffix(found[2]) + value

    text = Secrets().scrub(content.decode(errors="replace").replace("\r\n", "\n"))
    text = SHELL_SETTING.sub(blanked, QUOTED_SETTING.sub(blanked, text))
    return BARE_SETTING.sub(blanked, text) if SETTINGS_FILE.search(name) else text


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
