"""The trap of drizzle-kit, with and without its cure."""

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
