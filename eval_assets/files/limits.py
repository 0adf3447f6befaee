"""The most that a user's file may hold. Input past a limit is refused before it costs time or memory."""

MEGABYTE = 2**20

MAX_FILE_BYTES = 256 * MEGABYTE
MAX_CASE_BYTES = 2 * MEGABYTE
MAX_NESTING = 64

# What YAML aliases may add to a file. Each value counts as its text plus a fixed cost.
MAX_ALIAS_BYTES = 64 * MEGABYTE
ALIAS_BYTES_PER_VALUE = 32

# How far down a table its header may stand.
MAX_TITLE_ROWS = 50

TOO_DEEP = f"lists and objects are nested more than {MAX_NESTING} deep. Flatten them."
