# Two transactions take two names in opposite order. With a counter table they would deadlock.
# Here neither waits nor fails, at any isolation level, on a name's first use or a later one.

setup
{
    CREATE EXTENSION serialgrain;
    CREATE TABLE documents (name text, no bigint);
}

teardown
{
    DROP TABLE documents;
    DROP EXTENSION serialgrain;
}

session one
step one_read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step one_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_a { INSERT INTO documents VALUES ('a', serial_next('a')) RETURNING *; }
step one_b { INSERT INTO documents VALUES ('b', serial_next('b')) RETURNING *; }
step one_commit { COMMIT; }

session two
step two_read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step two_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_b { INSERT INTO documents VALUES ('b', serial_next('b')) RETURNING *; }
step two_a { INSERT INTO documents VALUES ('a', serial_next('a')) RETURNING *; }
step two_commit { COMMIT; }

permutation one_read_committed two_read_committed one_a two_b one_b two_a one_commit two_b two_commit
permutation one_repeatable_read two_repeatable_read one_a two_b one_b two_a one_commit two_b two_commit
permutation one_serializable two_serializable one_a two_b one_b two_a one_commit two_b two_commit
