"""A row for each bag, and a store for the instances."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
