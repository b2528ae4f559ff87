import sqlalchemy as sa
from alembic import op

revision = "ticket"
down_revision = None


def upgrade():
    op.execute("CREATE EXTENSION serialgrain")
    op.create_table(
        "ticket",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("number", sa.Text, nullable=False, unique=True),
        sa.Column("title", sa.Text, nullable=False),
    )
    op.execute("SELECT serialgrain.add_serial('ticket', 'number', 'T-{#####}')")
    op.create_table(
        "orders",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False, unique=True,
                  server_default=sa.text("serial_next('orders')")),
    )
    op.create_table(
        "invoice",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("number", sa.Text, unique=True),
        sa.Column("issued_on", sa.Date, nullable=False),
    )
    op.execute("SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{####}',"
               " date_column => 'issued_on')")


def downgrade():
    op.drop_table("invoice")
    op.drop_table("orders")
    op.drop_table("ticket")
    op.execute("DROP EXTENSION serialgrain")
