import sqlalchemy as sa
from alembic import op

revision = "ticket"
down_revision = None


def upgrade():
    op.execute("CREATE EXTENSION serialgrain")
    op.create_table(
        "ticket",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("number", sa.Text, nullable=False, unique=True,
                  server_default=sa.text("serial_next_text('T-{YYYY}-{#####}')")),
        sa.Column("title", sa.Text, nullable=False),
    )
    op.create_table(
        "invoice",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("number", sa.Text, unique=True),
    )
    op.execute("SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{#####}')")


def downgrade():
    op.drop_table("invoice")
    op.drop_table("ticket")
    op.execute("DROP EXTENSION serialgrain")
