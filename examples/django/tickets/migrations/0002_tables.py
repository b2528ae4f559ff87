from django.db import migrations, models
from django.db.models import Func, Value

ID = {"auto_created": True, "primary_key": True, "serialize": False, "verbose_name": "ID"}


class Migration(migrations.Migration):
    dependencies = [("tickets", "0001_serialgrain")]
    operations = [
        migrations.CreateModel("Ticket", [
            ("id", models.BigAutoField(**ID)),
            ("number", models.TextField(
                db_default=Func(Value("T-{YYYY}-{#####}"), function="serial_next_text"),
                unique=True,
                editable=False,
            )),
            ("title", models.TextField()),
        ]),
        migrations.CreateModel("Task", [
            ("id", models.BigAutoField(**ID)),
            ("project", models.TextField()),
            ("number", models.BigIntegerField(db_default=None, editable=False)),
        ]),
        migrations.AddConstraint(
            "Task", models.UniqueConstraint(fields=["project", "number"], name="task_number")
        ),
        migrations.CreateModel("Invoice", [
            ("id", models.BigAutoField(**ID)),
            ("number", models.TextField(null=True, unique=True, editable=False)),
            ("posted", models.BooleanField(default=False)),
            ("note", models.TextField(blank=True)),
        ]),
    ]
