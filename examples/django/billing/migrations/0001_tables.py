from django.db import migrations, models
from django.db.models import Q

ID = {"auto_created": True, "primary_key": True, "serialize": False, "verbose_name": "ID"}
KINDS = [("invoice", "Invoice"), ("credit", "Credit")]
STATUSES = [("draft", "Draft"), ("issued", "Issued"), ("paid", "Paid")]


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Tenant", [
            ("key", models.TextField(primary_key=True, serialize=False)),
            ("invoice_format", models.TextField(default="INV-{YYYY}-{####}")),
            ("credit_format", models.TextField(default="CN-{YYYY}-{###}")),
        ]),
        migrations.CreateModel("Invoice", [
            ("id", models.BigAutoField(**ID)),
            ("tenant", models.ForeignKey(
                "billing.tenant", models.PROTECT, related_name="invoices"
            )),
            ("kind", models.TextField(choices=KINDS, default="invoice")),
            ("status", models.TextField(choices=STATUSES, default="draft")),
            ("format", models.TextField(null=True, editable=False)),
            ("issued_on", models.DateField(null=True, editable=False)),
            ("customer", models.TextField()),
            ("corrects", models.TextField(null=True, editable=False)),
            ("number", models.TextField(null=True, editable=False)),
            ("seal", models.TextField(null=True, editable=False)),
        ]),
        migrations.AddConstraint("Invoice", models.UniqueConstraint(
            fields=["tenant", "kind", "number"], name="invoice_number"
        )),
        migrations.AddConstraint("Invoice", models.CheckConstraint(
            condition=~Q(status="draft") | Q(number__isnull=True), name="draft_has_no_number"
        )),
        migrations.CreateModel("Line", [
            ("id", models.BigAutoField(**ID)),
            ("invoice", models.ForeignKey(
                "billing.invoice", models.CASCADE, related_name="lines"
            )),
            ("item", models.TextField()),
            ("amount", models.DecimalField(max_digits=12, decimal_places=2)),
        ]),
    ]
