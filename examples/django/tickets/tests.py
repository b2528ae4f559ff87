from django.db import connection
from django.forms import modelform_factory
from django.test import TestCase

from .models import Order, Ticket


class NumberTests(TestCase):
    def setUp(self):
        # Like a sequence, an ordinary counter survives the rollback after a test.
        with connection.cursor() as cursor:
            cursor.execute("SELECT serialgrain.forget(name) FROM serialgrain.counters")

    def test_a_bulk_insert_is_numbered(self):
        tickets = Ticket.objects.bulk_create([Ticket(title="A"), Ticket(title="B")])
        self.assertEqual([ticket.number for ticket in tickets], ["T-00001", "T-00002"])

    def test_a_form_takes_one_number_when_it_is_saved(self):
        form = modelform_factory(Ticket, fields="__all__")({"title": "First"})
        self.assertEqual(form.save().number, "T-00001")

    def test_a_default_is_read_back(self):
        self.assertEqual([Order.objects.create().number for _ in range(2)], [1, 2])
