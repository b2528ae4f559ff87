"""The manual's recipes for a chain that a law prescribes: VERI*FACTU, and one's own signature."""

import hmac
import random
from hashlib import sha256
from zoneinfo import ZoneInfo

import pytest

from harness import example_steps, raises_sqlstate, run_concurrently

# Published by Spain's tax agency, AEAT, in the specification that the recipe names.
VECTORS = [
    ("IDEmisorFactura=89890001K&NumSerieFactura=12345678/G33&FechaExpedicionFactura=01-01-2024"
     "&TipoFactura=F1&CuotaTotal=12.35&ImporteTotal=123.45&Huella="
     "&FechaHoraHusoGenRegistro=2024-01-01T19:20:30+01:00",
     "3C464DAF61ACB827C65FDA19F352A4E3BDC2C640E9E9FC4CC058073F38F12F60"),
    ("IDEmisorFactura=89890001K&NumSerieFactura=12345679/G34&FechaExpedicionFactura=01-01-2024"
     "&TipoFactura=F1&CuotaTotal=12.35&ImporteTotal=123.45"
     "&Huella=3C464DAF61ACB827C65FDA19F352A4E3BDC2C640E9E9FC4CC058073F38F12F60"
     "&FechaHoraHusoGenRegistro=2024-01-01T19:20:35+01:00",
     "F7B94CFD8924EDFF273501B01EE5153E4CE8F259766F88CF6ACB8935802A2B97"),
    ("IDEmisorFacturaAnulada=89890001K&NumSerieFacturaAnulada=12345679/G34"
     "&FechaExpedicionFacturaAnulada=01-01-2024"
     "&Huella=F7B94CFD8924EDFF273501B01EE5153E4CE8F259766F88CF6ACB8935802A2B97"
     "&FechaHoraHusoGenRegistro=2024-01-01T19:20:40+01:00",
     "177547C0D57AC74748561D054A9CEC14B4C4EA23D1BEFD6F2E69E3A388F90C68"),
]

*RECIPE, AEAT_EXAMPLES = example_steps("sql/verifactu.sql")
INVOICE = """INSERT INTO invoice (issuer, series, issued_on, kind, tax, total)
             VALUES (%s, %s, '2026-07-01', 'F1', 2.10, 12) RETURNING id"""
CANCEL = "INSERT INTO cancellation SELECT issuer, number FROM invoice WHERE id = %s"


@pytest.fixture
def recipe(db):
    db.sql("".join(RECIPE))
    return db


def checked_chain(db, issuer):
    """Each record's input and hash, after computing them anew."""
    chain, previous, latest = [], "", None
    for cancels, number, day, kind, tax, total, made_at, huella in db.sql("""
            SELECT cancels, invoice_number, issued_on, kind, tax, total, made_at, huella
            FROM invoicing_record WHERE issuer = %s ORDER BY position""", [issuer]):
        suffix = "Anulada" if cancels else ""
        text = (f"IDEmisorFactura{suffix}={issuer}&NumSerieFactura{suffix}={number}"
                f"&FechaExpedicionFactura{suffix}={day:%d-%m-%Y}")
        if not cancels:
            text += f"&TipoFactura={kind}&CuotaTotal={tax:.2f}&ImporteTotal={total:.2f}"
        time = made_at.astimezone(ZoneInfo("Europe/Madrid")).isoformat(timespec="seconds")
        text += f"&Huella={previous}&FechaHoraHusoGenRegistro={time}"

        assert huella == sha256(text.encode()).hexdigest().upper(), text
        assert latest is None or made_at >= latest
        chain.append((text, huella))
        previous, latest = huella, made_at
    return chain


def all_ok(db):
    return db.value("""SELECT bool_and(ok) FROM unnest('{invoice, cancellation, invoicing_record}'
                       ::regclass[]) AS relation, serialgrain.audit(relation)""")


@pytest.mark.parametrize("at_commit", [False, True], ids=["as written", "at commit"])
def test_the_recipe_gives_the_agencys_examples(recipe, at_commit):
    examples = AEAT_EXAMPLES.replace("ROLLBACK;", "COMMIT;")
    if at_commit:
        examples = examples.replace("SELECT serial_gapless_now();", "COMMIT; BEGIN;")
    recipe.sql(f"SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; {examples}")

    assert checked_chain(recipe, "89890001K") == VECTORS
    assert all_ok(recipe)


@pytest.mark.parametrize("issuers", [["A"], ["A", "B"]], ids=["one issuer", "two issuers"])
def test_concurrent_series_and_cancellations_form_one_chain_for_each_issuer(recipe, issuers):
    def write(seed):
        choose, standing, written = random.Random(seed), [], 0
        with recipe.connect(autocommit=False) as session:
            for _ in range(40):
                cancelled = standing[:choose.randrange(3)]
                for key in cancelled:
                    session.execute(CANCEL, [key])
                new = [session.execute(INVOICE, [choose.choice(issuers), series]).fetchone()[0]
                       for series in choose.sample(["F{YY}/{#}", "T-{#}"], choose.randrange(3))]
                if choose.random() < 0.1:
                    session.execute("SELECT serial_gapless_now()")
                    session.rollback()
                else:
                    session.commit()
                    standing = standing[len(cancelled):] + new
                    written += len(cancelled) + len(new)
        return written

    written = sum(run_concurrently(6, write))

    assert sum(len(checked_chain(recipe, issuer)) for issuer in issuers) == written
    assert recipe.value("SELECT count(*) FROM cancellation") > 50
    assert recipe.value("""SELECT count(DISTINCT (issuer, invoice_number, cancels))
                           FROM invoicing_record""") == written
    assert all_ok(recipe)


def test_commits_that_cancel_for_one_issuer_and_invoice_for_the_other_do_not_deadlock(recipe):
    """Both are stopped in their first pass, with its counters held."""
    old = [recipe.value(INVOICE, [issuer, "F{#}"]) for issuer in "AB"]
    recipe.sql("""
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END $$;
        CREATE TRIGGER pause BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION pause()""")
    gate = recipe.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    writers = [recipe.connect(autocommit=False) for _ in old]
    for writer, key, issuer in zip(writers, old, "BA"):
        writer.execute(CANCEL, [key])
        writer.execute(INVOICE, [issuer, "F{#}"])

    def open_gate():
        for writer in writers:
            recipe.wait_until_blocked(writer)
        gate.close()

    steps = [open_gate, *(writer.commit for writer in writers)]
    run_concurrently(len(steps), lambda index: steps[index]())

    assert [len(checked_chain(recipe, issuer)) for issuer in "AB"] == [3, 3]


def test_an_application_needs_no_right_to_the_records_and_a_draft_has_none(recipe):
    role = f"{recipe.name}_app"
    recipe.sql(f"CREATE ROLE {role} LOGIN;"
               f"GRANT SELECT, INSERT, UPDATE ON invoice, cancellation TO {role}")
    recipe.sql("""INSERT INTO invoice (issuer, series, issued_on, kind, tax, total, status)
                  VALUES ('A', 'F{#}', '2026-07-01', 'F1', 1, 2, 'draft')""", user=role)
    assert checked_chain(recipe, "A") == []

    for statement in ["UPDATE invoice SET status = 'issued'", "UPDATE invoice SET status = 'paid'",
                      CANCEL % 1]:
        recipe.sql(statement, user=role)

    assert len(checked_chain(recipe, "A")) == 2
    for change in ["UPDATE invoice SET total = 3", "UPDATE invoicing_record SET made_at = now()",
                   "DELETE FROM cancellation"]:
        with raises_sqlstate("23001"):
            recipe.sql(change)


def test_concurrent_writers_each_sign_the_receipt_before_their_own(db):
    def sign(number, total, previous):
        return hmac.new(b"key", f"{number};{total};{previous}".encode(), sha256).hexdigest()

    def write(total):
        with db.connect(autocommit=False) as session:
            for attempt in range(25):
                [key] = session.execute("INSERT INTO receipt (till, total) VALUES ('front', %s)"
                                        " RETURNING id", [total]).fetchone()
                session.execute("SELECT serial_gapless_now()")
                signed = session.execute(
                    "SELECT number, total, previous FROM to_sign WHERE id = %s", [key]).fetchone()
                session.execute("UPDATE receipt SET signature = %s WHERE id = %s",
                                [sign(*signed), key])
                session.commit() if attempt % 5 else session.rollback()

    db.sql(example_steps("sql/own_signature.sql")[0])
    run_concurrently(4, write)

    receipts = db.sql("SELECT number, total, signature FROM receipt ORDER BY number")
    assert len(receipts) == 80
    previous = None
    for number, total, signature in receipts:
        assert signature == sign(number, total, previous)
        previous = signature
