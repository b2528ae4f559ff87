from django.db import connection
from django.forms import modelform_factory
from django.test import TestCase

from .models import Task, Ticket


class NumberedTestCase(TestCase):
    def setUp(self):
        with connection.cursor() as cursor:
            cursor.execute("SELECT serialgrain.forget(name) FROM serialgrain.counters")


class TicketTests(NumberedTestCase):
    def test_a_form_takes_one_number_when_it_is_saved(self):
        Ticket.objects.create(title="First")
        form = modelform_factory(Ticket, fields="__all__")({"title": "Second"})
        self.assertRegex(form.save().number, r"^T-\d{4}-00002$")


class TaskTests(NumberedTestCase):
    def test_each_project_counts_for_itself(self):
        tasks = [Task.objects.create(project=name) for name in ["web", "Zoë's", "web"]]
        self.assertEqual([task.number for task in tasks], [1, 1, 2])

    def test_a_bulk_insert_is_numbered(self):
        tasks = Task.objects.bulk_create([Task(project="web"), Task(project="web")])
        self.assertEqual([task.number for task in tasks], [1, 2])
