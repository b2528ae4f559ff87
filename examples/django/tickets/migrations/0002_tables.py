from django.db import migrations, models
from django.db.models import Func, Value

ID = {"auto_created": True, "primary_key": True, "serialize": False, "verbose_name": "ID"}


class Migration(migrations.Migration):
    dependencies = [("tickets", "0001_serialgrain")]
    operations = [
        migrations.CreateModel("Ticket", [
            ("id", models.BigAutoField(**ID)),
            ("number", models.TextField(db_default=None, unique=True, editable=False)),
            ("title", models.TextField()),
        ]),
        migrations.CreateModel("Order", [
            ("id", models.BigAutoField(**ID)),
            ("number", models.BigIntegerField(
                db_default=Func(Value("orders"), function="serial_next"),
                unique=True,
                editable=False,
            )),
        ]),
    ]
