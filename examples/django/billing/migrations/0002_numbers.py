from django.db import migrations

NUMBER_AND_SEAL = """
SELECT serialgrain.add_gapless('billing_invoice', 'number',
    scope => 'tenant_id, kind', date_column => 'issued_on',
    template_column => 'format', counter => '{YYYY}',
    condition => 'NEW.status <> ''draft''',
    sealed => 'customer, corrects, billing_line(item, amount)', seal_column => 'seal')
"""


# This is a migration of its own, because Django adds foreign keys only at the end of one.
class Migration(migrations.Migration):
    dependencies = [("tickets", "0001_serialgrain"), ("billing", "0001_tables")]
    operations = [
        migrations.RunSQL(
            NUMBER_AND_SEAL,
            reverse_sql="SELECT serialgrain.drop_gapless('billing_invoice', 'number')",
        ),
    ]
