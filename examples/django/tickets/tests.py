from django.db import IntegrityError, connection, transaction
from django.forms import modelform_factory
from django.test import TestCase, TransactionTestCase

from .models import Invoice, Task, Ticket


class FreshCounters:
    def setUp(self):
        super().setUp()
        with connection.cursor() as cursor:
            cursor.execute("SELECT serialgrain.forget(name) FROM serialgrain.counters")
            # For tests that commit, and then empty only the application's tables.
            cursor.execute("DELETE FROM serialgrain.gapless_counters")


class NumberTests(FreshCounters, TestCase):
    def test_a_form_takes_one_number_when_it_is_saved(self):
        Ticket.objects.create(title="First")
        form = modelform_factory(Ticket, fields="__all__")({"title": "Second"})
        self.assertRegex(form.save().number, r"^T-\d{4}-00002$")

    def test_a_bulk_insert_is_numbered(self):
        tasks = Task.objects.bulk_create([Task(project="web"), Task(project="web")])
        self.assertEqual([task.number for task in tasks], [1, 2])

    def test_each_project_counts_for_itself(self):
        tasks = [Task.objects.create(project=name) for name in ["web", "Zoë's", "web"]]
        self.assertEqual([task.number for task in tasks], [1, 1, 2])

    def test_an_invoice_is_numbered_early_on_request(self):
        invoice = Invoice.objects.create(posted=True)
        with connection.cursor() as cursor:
            cursor.execute("SELECT serial_gapless_now()")
        invoice.refresh_from_db()
        self.assertEqual(invoice.number, "INV-00001")


class CommittedInvoiceTests(FreshCounters, TransactionTestCase):
    def tearDown(self):
        # Django now truncates the tables, and then closes this connection.
        with connection.cursor() as cursor:
            cursor.execute("SET serialgrain.protect = off")

    def test_a_second_save_keeps_the_number(self):
        invoice = Invoice.objects.create(posted=True)  # the row has INV-00001, the object None
        invoice.note = "Paid"
        invoice.save()  # writes that None
        invoice.refresh_from_db()
        self.assertEqual((invoice.number, invoice.note), ("INV-00001", "Paid"))

    def test_a_withdrawn_invoice_keeps_the_number(self):
        invoice = Invoice.objects.create(posted=True)
        invoice.posted = False
        invoice.save()
        self.assertEqual(Invoice.objects.get().number, "INV-00001")

    def test_a_numbered_invoice_cannot_be_deleted(self):
        invoice = Invoice.objects.create(posted=True)
        with self.assertRaises(IntegrityError):
            invoice.delete()

    def test_two_saves_in_one_transaction_take_one_number(self):
        with transaction.atomic():
            invoice = Invoice.objects.create(posted=True)
            invoice.save()
        Invoice.objects.create(posted=True)
        numbers = Invoice.objects.order_by("id").values_list("number", flat=True)
        self.assertEqual(list(numbers), ["INV-00001", "INV-00002"])
