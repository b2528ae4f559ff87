"""The traps of drizzle-kit and of JavaScript's dates, with and without their cures."""

import pytest

pytestmark = pytest.mark.parametrize("name", ["drizzle"])


@pytest.fixture(autouse=True)
def migrated(example):
    example.tour()


def test_push_repeats_its_alter_unless_the_default_is_spelled_as_printed(example):
    push = ["npx", "drizzle-kit", "push", "--verbose"]
    assert "No changes detected" in example.run(*push)

    example.edit("schema.ts", "::text")
    for _ in range(2):
        assert 'ALTER COLUMN "number" SET DEFAULT' in example.run(*push)


def test_date_object_lands_on_the_wrong_day_and_a_string_does_not(example):
    backdate = ["TZ=America/New_York", "npx", "tsx", "backdate.ts"]
    assert example.run(*backdate).split() == ["T-2020-00001"]

    example.edit("backdate.ts", '"2020-01-01"', 'new Date("2020-01-01")')
    assert example.run(*backdate).split() == ["T-2019-00001"]
