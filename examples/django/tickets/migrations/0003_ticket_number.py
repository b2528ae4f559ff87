from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("tickets", "0002_tables")]
    operations = [
        migrations.RunSQL(
            "SELECT serialgrain.add_serial('tickets_ticket', 'number', 'T-{#####}')",
            reverse_sql="SELECT serialgrain.drop_serial('tickets_ticket', 'number')",
        ),
    ]
