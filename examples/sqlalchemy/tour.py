from concurrent.futures import ThreadPoolExecutor
from datetime import date

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from models import Invoice, Ticket, engine


def create_ticket(title):
    with Session(engine) as session, session.begin():
        ticket = Ticket(title=title)
        session.add(ticket)
        session.flush()
        return ticket.number


print("insert:", create_ticket("First"))

with Session(engine) as session, session.begin():
    rows = [{"title": title} for title in ["A", "B", "C"]]
    print("bulk:", *session.scalars(insert(Ticket).returning(Ticket.number), rows))
    print("batch:", *session.scalars(select(func.serial_next_batch("labels", 3))))

with ThreadPoolExecutor(4) as pool:
    numbers = set(pool.map(create_ticket, ["Concurrent"] * 100))
print("writers:", len(numbers), "different numbers")

with Session(engine) as session:
    invoice = Invoice(issued_on=date(2026, 3, 1))
    session.add(invoice)
    session.commit()
    print("invoice:", invoice.number)
