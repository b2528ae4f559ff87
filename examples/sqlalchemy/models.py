from datetime import date

from sqlalchemy import FetchedValue, Text, create_engine, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# The rest comes from PGHOST, PGPORT, PGUSER and PGDATABASE.
engine = create_engine("postgresql+psycopg://")


class Base(DeclarativeBase):
    type_annotation_map = {str: Text}


class Ticket(Base):
    __tablename__ = "ticket"

    id: Mapped[int] = mapped_column(primary_key=True)
    # add_serial() fills it.
    number: Mapped[str] = mapped_column(server_default=FetchedValue(), unique=True)
    title: Mapped[str]


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(
        server_default=text("serial_next('orders'::text)"), unique=True
    )


class Invoice(Base):
    __tablename__ = "invoice"

    id: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[str | None] = mapped_column(unique=True)
    issued_on: Mapped[date]
