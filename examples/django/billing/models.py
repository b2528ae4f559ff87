"""The product of docs/billing.md. The migrations number, seal and guard these tables."""

from datetime import date
from decimal import Decimal

from django.db import models, transaction
from django.db.models import Q


class Tenant(models.Model):
    # The counters are named after it, so it never changes.
    key = models.TextField(primary_key=True)
    invoice_format = models.TextField(default="INV-{YYYY}-{####}")
    credit_format = models.TextField(default="CN-{YYYY}-{###}")

    def format_of(self, kind: str) -> str:
        return self.credit_format if kind == Invoice.Kind.CREDIT else self.invoice_format


class Invoice(models.Model):
    class Kind(models.TextChoices):
        INVOICE = "invoice"
        CREDIT = "credit"

    class Status(models.TextChoices):
        DRAFT = "draft"
        ISSUED = "issued"
        PAID = "paid"

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="invoices")
    kind = models.TextField(choices=Kind, default=Kind.INVOICE)
    status = models.TextField(choices=Status, default=Status.DRAFT)
    format = models.TextField(null=True, editable=False)
    issued_on = models.DateField(null=True, editable=False)
    customer = models.TextField()
    # A number and no foreign key, so that the corrected invoice can be archived.
    corrects = models.TextField(null=True, editable=False)
    # The commit fills these two. Saving None over them changes nothing.
    number = models.TextField(null=True, editable=False)
    seal = models.TextField(null=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "kind", "number"], name="invoice_number"),
            models.CheckConstraint(
                condition=~Q(status="draft") | Q(number__isnull=True), name="draft_has_no_number"
            ),
        ]

    def issue(self, day: date) -> None:
        """The commit numbers it, so read it again after that."""
        self.status = self.Status.ISSUED
        self.format = self.tenant.format_of(self.kind)
        self.issued_on = day
        self.save()

    @transaction.atomic
    def credit(self, item: str, amount: Decimal, day: date) -> "Invoice":
        if self.number is None:
            raise ValueError("only a numbered invoice can be credited")
        note = self.tenant.invoices.create(
            kind=self.Kind.CREDIT, customer=self.customer, corrects=self.number
        )
        note.lines.create(item=item, amount=-amount)
        note.issue(day)
        return note


class Line(models.Model):
    invoice = models.ForeignKey(Invoice, models.CASCADE, related_name="lines")
    item = models.TextField()
    amount = models.DecimalField(max_digits=12, decimal_places=2)
