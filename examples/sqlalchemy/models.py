from sqlalchemy import Text, create_engine, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# The rest comes from PGHOST, PGPORT, PGUSER and PGDATABASE.
engine = create_engine("postgresql+psycopg://")


class Base(DeclarativeBase):
    type_annotation_map = {str: Text}


class Ticket(Base):
    __tablename__ = "ticket"

    id: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[str] = mapped_column(
        server_default=text("serial_next_text('T-{YYYY}-{#####}'::text)"), unique=True
    )
    title: Mapped[str]


class Invoice(Base):
    __tablename__ = "invoice"

    id: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[str | None] = mapped_column(unique=True)
