from django.db import models
from django.db.models import Func, Value


class Ticket(models.Model):
    # add_serial() fills it. The db_default makes Django read it back.
    number = models.TextField(db_default=None, unique=True, editable=False)
    title = models.TextField()


class Order(models.Model):
    number = models.BigIntegerField(
        db_default=Func(Value("orders"), function="serial_next"), unique=True, editable=False
    )

    def full_clean(self, exclude=None, **options):
        # Checking that the default is unique would draw a number for each row of the table.
        super().full_clean(exclude={"number", *(exclude or ())}, **options)
