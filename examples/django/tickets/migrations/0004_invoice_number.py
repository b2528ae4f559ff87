from django.db import migrations

NUMBER_INVOICES = migrations.RunSQL(
    "SELECT serialgrain.add_gapless('tickets_invoice', 'number', 'INV-{#####}',"
    " condition => 'NEW.posted')",
    reverse_sql="SELECT serialgrain.drop_gapless('tickets_invoice', 'number')",
)


class Migration(migrations.Migration):
    dependencies = [("tickets", "0003_task_number")]
    operations = [NUMBER_INVOICES]
