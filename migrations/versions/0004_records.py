"""Records know their outcome, group and bag; the history knows a repeated request."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("history", sa.Column("key_hash", sa.Text))
    op.create_index("ix_history_key_hash", "history", ["key_hash"], unique=True)
    op.drop_index("ix_predictions_bag_id", "predictions")
    with op.batch_alter_table("predictions") as table:
        table.add_column(sa.Column("outcome", sa.Text, nullable=False, server_default=""))
        table.add_column(sa.Column("bag_group", sa.Text))
        table.add_column(sa.Column("bag_key", sa.BigInteger))
        table.add_column(sa.Column("unfamiliar", sa.Boolean))
        table.add_column(sa.Column("dataset_id", sa.Text))
        table.add_column(sa.Column("bag_indices", sa.Text))
        table.drop_constraint("uq_predictions_id", type_="unique")
        table.create_unique_constraint("uq_predictions_id", ["id", "outcome"])
    # The numbers of these bags are gone, so one id with one score counts as one bag.
    op.execute(
        """UPDATE predictions SET bag_key = -copies.first FROM (
            SELECT number, min(number) OVER (
                PARTITION BY name, version, bag_id, round(CAST(score AS numeric), 3)
            ) AS first FROM predictions WHERE bag_id IS NOT NULL
        ) AS copies WHERE copies.number = predictions.number"""
    )
    op.create_index("ix_predictions_bag_id", "predictions", ["bag_id"], postgresql_using="spgist")
