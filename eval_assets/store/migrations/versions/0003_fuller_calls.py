"""Let a recorded call hold fields that 0.2.0 cannot read. No table changes.

The new number makes that release refuse the ledger, and the packs of the data branch, with a clear message.
"""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
