from django.db import migrations

NUMBER_TASKS = migrations.RunSQL(
    "SELECT serialgrain.add_serial('tickets_task', 'number', scope => 'project')",
    reverse_sql="SELECT serialgrain.drop_serial('tickets_task', 'number')",
)


class Migration(migrations.Migration):
    dependencies = [("tickets", "0002_tables")]
    operations = [NUMBER_TASKS]
