"""Active Record's traps, with and without their cures."""

import pytest

pytestmark = pytest.mark.parametrize("name", ["active_record"])


@pytest.fixture(autouse=True)
def migrated(example):
    example.run("ruby", "migrate.rb")


def ruby(example, code):
    return example.run("ruby", "-r", "./models", "-e", code).strip()


def test_default_is_read_back_only_by_the_callback(example):
    create = "ticket = Ticket.create!(title: 'New'); p [ticket.number, ticket.changed?]"
    assert ruby(example, create).endswith('-00001", false]')

    example.edit("models.rb", "after_create", "# after_create")
    assert ruby(example, create) == "[nil, false]"


def test_query_cache_repeats_numbers_unless_the_draw_is_uncached(example):
    # Rails runs each request and job in such a block.
    draw_twice = """Ticket.connection.cache { p Array.new(2) { Serial.batch("Zoë's?", 2) } }"""
    example.environment["LC_ALL"] = "C.UTF-8"
    assert ruby(example, draw_twice) == "[[1, 2], [3, 4]]"

    example.edit("models.rb", "connection.uncached {", "connection.then {")
    assert ruby(example, draw_twice) == "[[5, 6], [5, 6]]"
