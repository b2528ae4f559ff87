from django.db import migrations

NUMBER_INVOICES = """
CREATE TRIGGER invoice_number AFTER INSERT OR UPDATE ON tickets_invoice
    FOR EACH ROW WHEN (NEW.posted AND NEW.number IS NULL)
    EXECUTE FUNCTION serial_gapless('number', 'INV-{#####}');
"""


class Migration(migrations.Migration):
    dependencies = [("tickets", "0003_task_number")]
    operations = [
        migrations.RunSQL(NUMBER_INVOICES, "DROP TRIGGER invoice_number ON tickets_invoice"),
    ]
