"""A stand-in for Citus, of which the library sees only the catalog of nodes."""

CATALOG = """
    SET allow_system_table_mods = on;
    CREATE TABLE public.pg_dist_node (
        nodeid serial PRIMARY KEY, groupid integer NOT NULL, nodename text NOT NULL);
    ALTER TABLE public.pg_dist_node SET SCHEMA pg_catalog"""

# Citus announces each change to its nodes as a change to the table's definition.
ANNOUNCE = ("SET allow_system_table_mods = on;"
            " ALTER TABLE pg_dist_node SET (autovacuum_enabled = on)")


def add_citus_catalog(db):
    db.sql(CATALOG)


def set_citus_nodes(db, *groups):
    """The coordinator is in group 0. A standby is in the group of its primary."""
    with db.connect(autocommit=False) as session:
        session.execute("DELETE FROM pg_dist_node")
        session.execute("INSERT INTO pg_dist_node (groupid, nodename)"
                        " SELECT unnest(%s::integer[]), 'node'", [list(groups)])
        session.execute(ANNOUNCE)
