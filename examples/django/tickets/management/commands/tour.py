from concurrent.futures import ThreadPoolExecutor
from datetime import date

from django.core.management.base import BaseCommand
from django.db import connection

from billing.models import Tenant
from tickets.models import Ticket


def write(writer):
    try:
        return [Ticket.objects.create(title=f"Writer {writer}").number for _ in range(25)]
    finally:
        connection.close()


class Command(BaseCommand):
    def handle(self, **options):
        ticket = Ticket.objects.create(title="First")
        print("insert:", ticket.number)

        tickets = Ticket.objects.bulk_create(Ticket(title=title) for title in ["A", "B", "C"])
        print("bulk:", *(ticket.number for ticket in tickets))

        with connection.cursor() as cursor:
            cursor.execute("SELECT serial_next_batch(%s, %s)", ["labels", 3])
            print("batch:", *(number for number, in cursor))

        with ThreadPoolExecutor(4) as pool:
            numbers = set().union(*pool.map(write, range(4)))
        print("writers:", len(numbers), "different numbers")

        invoice = Tenant.objects.create(key="demo").invoices.create(customer="Ada")
        invoice.lines.create(item="Hosting", amount=100)
        invoice.issue(date(2026, 3, 1))
        invoice.refresh_from_db()
        print("invoice:", invoice.number)
