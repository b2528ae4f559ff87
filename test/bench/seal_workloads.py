"""Sealed one-row INSERTs, beside unsealed ones and beside a chain that a trigger makes."""

from dataclasses import replace

from .workload import LEVEL, OURS, Contender, Target, Workload

UNSEALED = "serialgrain, no seal"
HAND_MADE = "a hand-made chain"

TABLE = """
    ALTER TABLE issued ADD total numeric, ADD seal text;
    CREATE UNIQUE INDEX ON issued (number)"""
STEPS = ["INSERT INTO issued (name, total) VALUES ('acme', 119.95)"]
HAS_NO_GAP = "SELECT max(number) - min(number) + 1 = count(*) FROM issued"

SEALED = Contender(
    STEPS,
    setup=f"""{TABLE}; SELECT serialgrain.add_gapless(
        'issued', 'number', sealed => 'name, total', seal_column => 'seal')""",
    # Each round empties the table, so the first row may have lost its predecessor.
    check=f"""SELECT ({HAS_NO_GAP}) AND broken <@ int8range(NULL, first_number::bigint, '(]')
              FROM serialgrain.audit('issued')""",
)
WITHOUT_SEAL = Contender(
    STEPS, setup=f"{TABLE}; SELECT serialgrain.add_gapless('issued', 'number')", check=HAS_NO_GAP)
OWN_CHAIN = Contender(
    STEPS,
    setup=f"""{TABLE};
        CREATE TABLE head AS SELECT 0::bigint AS last, '' AS seal;
        CREATE FUNCTION chain() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            UPDATE head SET last = last + 1, seal = encode(sha256(convert_to(
                concat_ws(',', seal, last + 1, NEW.name, NEW.total), 'UTF8')), 'hex')
            RETURNING last, seal INTO NEW.number, NEW.seal;
            RETURN NEW;
        END $$;
        CREATE TRIGGER chain BEFORE INSERT ON issued FOR EACH ROW EXECUTE FUNCTION chain()""",
    check=HAS_NO_GAP,
)

INSERTS = [
    Workload(
        "sealed", "Sealed INSERTs on one series, 32 clients",
        {OURS: SEALED, UNSEALED: WITHOUT_SEAL, HAND_MADE: OWN_CHAIN},
        [Target(UNSEALED, 0.8, LEVEL), Target(HAND_MADE, 1.5, 2)],
    ),
    Workload(
        "sealed-slow-disk", "Sealed INSERTs with group_commit on a slow disk, 32 clients",
        {OURS: replace(SEALED, settings={"serialgrain.group_commit": "on"}), HAND_MADE: OWN_CHAIN},
        [Target(HAND_MADE, 10, 14)],
        slow_disk=True,
    ),
]
