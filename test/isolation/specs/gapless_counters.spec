# Gapless counters are locked only at commit and in one order, and raise no serialization failure.

# A closing brace would end a block of this file, so it is written \x7D.
setup
{
    CREATE EXTENSION serialgrain;
    CREATE TABLE invoice (writer int, tenant text, number int, UNIQUE (tenant, number));
    DO $$ BEGIN
        PERFORM serialgrain.add_gapless('invoice', 'number', scope => 'tenant', series => 's',
                                        protect => false);
    END $$;
    ANALYZE invoice;
}

teardown
{
    DROP TABLE invoice;
    DROP EXTENSION serialgrain;
}

session one
step one_begin { BEGIN; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_a_b { INSERT INTO invoice VALUES (1, 'a'), (1, 'b'); }
step one_a_c_b { INSERT INTO invoice VALUES (1, 'a'), (1, 'c'), (1, 'b'); }
step one_b { INSERT INTO invoice VALUES (1, 'b'); }
step one_now { SELECT serial_gapless_now(); }
step one_commit { COMMIT; }
step one_rollback { ROLLBACK; }

session two
step two_begin { BEGIN; }
step two_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_b_a { INSERT INTO invoice VALUES (2, 'b'), (2, 'a'); }
step two_b { INSERT INTO invoice VALUES (2, 'b'); }
step two_commit { COMMIT; }

session admin
step admin_begin { BEGIN; }
step admin_import_c { INSERT INTO serialgrain.gapless_counters VALUES (E'{=s\x7D{#\x7D{@c\x7D', 100); }
step admin_delete { DELETE FROM serialgrain.gapless_counters; DELETE FROM invoice; }
step admin_rename { UPDATE serialgrain.gapless_counters SET name = 'retired'; DELETE FROM invoice; }
step admin_commit { COMMIT; }
step show { SELECT * FROM invoice ORDER BY tenant, number; }

# An open transaction holds up nobody, and its older snapshot is no obstacle to it.
permutation two_repeatable_read two_b_a one_a_b two_commit show
permutation one_serializable two_serializable one_a_b two_b_a two_commit one_commit show

# Both are numbering at once. In the order written, one would hold a and two would hold b.
permutation admin_begin admin_import_c one_a_c_b two_b_a admin_commit show

# A counter's first use waits for another, which commits or not.
permutation one_serializable two_serializable one_a_b two_b_a one_now two_commit one_commit show
permutation one_begin two_repeatable_read one_a_b two_b_a one_now two_commit one_rollback show

# Whoever holds a counter can use it again while others stand in line for it.
permutation one_begin one_a_b one_now two_begin two_b two_commit one_b one_commit show

# A counter is deleted or renamed under a transaction that waits for it.
permutation one_b admin_begin admin_delete two_b admin_commit show
permutation one_b admin_begin admin_rename two_b admin_commit show
