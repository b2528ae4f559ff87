from datetime import date
from decimal import Decimal

from django.db import DataError, IntegrityError, connection, transaction
from django.test import TestCase, TransactionTestCase

from . import register
from .models import Invoice, Line, Tenant

DAY = date(2026, 4, 1)


def execute(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)


def number_of(invoice):
    invoice.refresh_from_db()
    return invoice.number


def issue(tenant):
    invoice = tenant.invoices.create(customer="Grace")
    invoice.issue(DAY)
    return invoice


class UncommittedTests(TestCase):
    """A TestCase never commits, so it must ask for the numbers. Its rollback gives them back."""

    fixtures = ["acme"]

    def test_a_draft_gets_the_number_after_the_fixtures(self):
        draft = Invoice.objects.get(status="draft")
        draft.issue(DAY)
        execute("SELECT serial_gapless_now()")
        self.assertEqual(number_of(draft), "INV-2026-0002")

    def test_a_deleted_draft_leaves_no_gap(self):
        Invoice.objects.get(status="draft").delete()
        invoice = issue(Tenant.objects.get())
        execute("SELECT serial_gapless_now()")
        self.assertEqual(number_of(invoice), "INV-2026-0002")


class CommittedTests(TransactionTestCase):
    fixtures = ["acme"]

    def setUp(self):
        self.acme = Tenant.objects.get()
        self.invoice = Invoice.objects.get(number="INV-2026-0001")

    def tearDown(self):
        # Django's own flush could not remove numbered rows, and would leave their counters.
        execute("SET serialgrain.protect = off")
        execute("TRUNCATE billing_invoice CASCADE")
        execute("SELECT serialgrain.restart('billing_invoice')")

    def faults(self, digest=None):
        return [line["first_number"] for line in register.audit(digest) if not line["ok"]]

    def test_saving_before_reading_again_keeps_the_number_and_seal(self):
        invoice = issue(self.acme)  # the row has a number, and the object None
        invoice.status = "paid"
        invoice.save()
        self.assertEqual((number_of(invoice), invoice.status), ("INV-2026-0002", "paid"))
        self.assertEqual(self.faults(), [])

    def test_a_rollback_leaves_no_gap(self):
        with transaction.atomic():
            issue(self.acme)
            transaction.set_rollback(True)
        self.assertEqual(number_of(issue(self.acme)), "INV-2026-0002")

    def test_an_issued_invoice_cannot_change(self):
        same = Invoice.objects.filter(pk=self.invoice.pk)
        for change in [self.invoice.delete, self.invoice.lines.all().delete,
                       lambda: self.invoice.lines.create(item="More", amount=1),
                       lambda: self.invoice.lines.update(amount=0),
                       lambda: same.update(customer="Eve"), lambda: same.update(status="draft")]:
            self.assertRaises(IntegrityError, change)

    def test_credit_notes_have_their_own_count(self):
        note = self.invoice.credit("Support", Decimal(20), DAY)
        self.assertEqual((number_of(note), note.corrects), ("CN-2026-001", "INV-2026-0001"))

    def test_a_tenant_has_its_own_format_and_starting_number(self):
        beta = Tenant.objects.create(key="beta", invoice_format="B{YY}/{#}")
        register.start_at(beta, DAY, 500)
        self.assertEqual(register.next_number(beta, DAY), "B26/500")
        self.assertEqual(number_of(issue(beta)), "B26/500")

    def test_a_changed_format_keeps_counting(self):
        self.acme.invoice_format = "{YYYY}.{###}"
        self.assertEqual(number_of(issue(self.acme)), "2026.002")
        self.assertEqual(self.faults(), [])

    def test_a_format_without_the_year_is_refused(self):
        self.acme.invoice_format = "INV-{####}"
        self.assertRaises(DataError, register.next_number, self.acme, DAY)

    def test_the_audit_catches_the_owner(self):
        digest = register.digest()
        with transaction.atomic():
            execute("SET LOCAL serialgrain.protect = off")
            self.invoice.lines.update(amount=1)
        self.assertEqual(self.faults(digest), ["INV-2026-0001"])

    def test_archiving_leaves_the_audit_ok(self):
        digest = register.digest()
        register.archive(self.acme, 2025)
        self.assertEqual((Invoice.objects.count(), Line.objects.count()), (2, 3))
        self.assertEqual(self.faults(digest), [])
        self.assertRaises(IntegrityError, self.invoice.delete)

    def test_erasing_a_tenant_spares_the_others(self):
        other = issue(Tenant.objects.create(key="beta"))
        digest = register.digest()
        register.erase(self.acme)
        self.assertRaises(ValueError, register.erase, self.acme)
        self.assertEqual(list(Invoice.objects.all()), [other])
        self.assertEqual(self.faults(digest), [])
        self.assertRaises(IntegrityError, other.delete)
