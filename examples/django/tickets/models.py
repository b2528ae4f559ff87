from django.db import models
from django.db.models import Func, Value


class Ticket(models.Model):
    number = models.TextField(
        db_default=Func(Value("T-{YYYY}-{#####}"), function="serial_next_text"),
        unique=True,
        editable=False,
    )
    title = models.TextField()

    def full_clean(self, exclude=None, **options):
        # Checking that the default is unique would draw a number for each row of the table.
        super().full_clean(exclude={"number", *(exclude or ())}, **options)


class Task(models.Model):
    project = models.TextField()
    # add_serial() fills it. The db_default makes Django read it back.
    number = models.BigIntegerField(db_default=None, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="task_number")]


class Invoice(models.Model):
    number = models.TextField(null=True, unique=True, editable=False)
    posted = models.BooleanField(default=False)
    note = models.TextField(blank=True)
