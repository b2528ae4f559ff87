"""Adding a seal to a table, and altering the table afterwards."""

import pytest

from harness import raises_sqlstate
from mishaps import copy_of, fails_until_hint_is_run
from sealing import (ADD, BY_FUNCTION, DROP, FUNCTION, ISSUE, LIFT, NUMBERING, SEALED, SEALING,
                     TABLES, assert_sound, audit, issue, new_role)

UNSEALED = f"{TABLES}; SELECT serialgrain.add_gapless({NUMBERING})"
ADD_SEAL = f"SELECT serialgrain.alter_gapless('invoice', 'number', {SEALING})"


class TestSettingUp:
    @pytest.mark.parametrize("function", ["", ", seal_function => 'chained'"])
    def test_rows_that_have_numbers_get_the_seals_that_they_would_have_had(self, db, function):
        db.sql(f"{UNSEALED}; {FUNCTION}")
        early = copy_of(db)
        add_seal = ADD_SEAL.replace("'seal')", f"'seal'{function})")
        early.sql(add_seal)
        for each in (db, early):
            issue(each, 3)
            issue(each, 2, "b")
            each.sql("UPDATE invoice SET status = 'paid' WHERE id = 1")
        db.sql(add_seal)
        for each in (db, early):
            issue(each)
        by_id = "SELECT seal FROM invoice ORDER BY id"
        assert db.sql(by_id) == early.sql(by_id)
        assert_sound(db, 6)

    def test_more_rows_than_one_batch(self, db):
        db.sql("""CREATE TABLE doc (number int UNIQUE, seal text);
                  INSERT INTO doc SELECT generate_series(10050, 1, -1);
                  SELECT serialgrain.add_gapless('doc', 'number', seal_column => 'seal')""")
        db.sql("INSERT INTO doc DEFAULT VALUES")
        assert_sound(db, 10051, "doc")

    @pytest.mark.parametrize("change", ["UPDATE line SET price = 2 WHERE invoice_id = 2",
                                        "UPDATE invoice SET seal = NULL WHERE id = 2"])
    def test_seals_that_rows_bring_must_verify(self, db, change):
        db.sql(SEALED)
        issue(db, 3)
        db.sql(f"{DROP}; {change}")
        with raises_sqlstate("22023") as error:
            db.sql(ADD)
        assert "number 2 " in str(error)
        db.sql(f"UPDATE invoice SET seal = NULL; {ADD}")
        issue(db)
        assert_sound(db, 4)

    def test_an_alter_does_not_mend_a_broken_seal(self, db):
        db.sql(SEALED)
        issue(db, 2)
        db.sql(f"{LIFT}; UPDATE invoice SET total = 0 WHERE id = 1")
        db.sql("SELECT serialgrain.alter_gapless('invoice', 'number', 'R-{YYYY}-{#}')")
        assert audit(db, "broken") == ("{[1,2)}",)

    @pytest.mark.parametrize("change", [
        "sealed => 'total'", "sealed => ''", "sealed => 'line(item, price), total'",
        "sealed => 'total, line(item, note)'", "seal_column => ''", "seal_column => 'status'",
        "seal_function => 'chained'"])
    def test_a_seal_cannot_be_changed(self, db, change):
        db.sql(f"{SEALED}; {FUNCTION}")
        with raises_sqlstate("0A000"):
            db.sql(f"SELECT serialgrain.alter_gapless('invoice', 'number', {change})")
        db.sql(ADD_SEAL)

    @pytest.mark.parametrize("sealed", [
        " Total ,LINE ( item,\n\t\"price\" ) ", '"total",public.line(item,price)',
        'total, "public"."line"(Item, PRICE)'])
    def test_the_list_as_people_type_it(self, db, sealed):
        db.sql(TABLES)
        db.sql(f"SELECT serialgrain.add_gapless({NUMBERING}, sealed => %s)", [sealed])
        stored = db.value("SELECT sealed FROM serialgrain.series")
        assert stored == "total, public.line(item, price)"

    def test_names_that_need_quotes(self, db):
        db.sql('''CREATE TABLE "a, b" (id int PRIMARY KEY, "No" int UNIQUE, " x(" text,
                                       "Seal's" text);
                  CREATE TABLE "l(ine""s" ("a=b" int REFERENCES "a, b", "sealed=" text)''')
        db.sql("""SELECT serialgrain.add_gapless('"a, b"', 'No', sealed => %s,
                      seal_column => %s)""",
               ['" x(", "l(ine""s"("sealed=")', "Seal's"])
        db.sql('''INSERT INTO "a, b" VALUES (1); INSERT INTO "l(ine""s" VALUES (1, 'x')''')
        db.sql("""SELECT serialgrain.alter_gapless('"a, b"', 'No')""")
        for change in ('"a, b" SET " x(" = 1', '"l(ine""s" SET "sealed=" = 1'):
            with raises_sqlstate("23001"):
                db.sql(f"UPDATE {change}")
        assert_sound(db, 1, '"a, b"')

    @pytest.mark.parametrize("arguments, sqlstate", [
        *[(f"sealed => '{sealed}'", "22023") for sealed in (
            " ", "total,", ",total", "line()", "line(item", "line(item))", "line(item,)", '"total',
            "line(item) total", "line(a(b))", "total, total", "line(item, item)", "invoice(total)",
            "line(item), line(price)", "stranger(x)", "twice(x)", "total" + " " * 16000,
            ",".join(["total"] * 201))],
        ("sealed => NULL", "22004"), ("sealed => 'nothing'", "42703"),
        ("sealed => 'line(nothing)'", "42703"), ("sealed => 'nothing(x)'", "42P01"),
        ("sealed => 'total', protect => false", "22023"),
        ("seal_column => 'seal', protect => false", "22023"),
        ("sealed => 'seal', seal_column => 'seal'", "22023"), ("seal_column => 'tenant'", "22023"),
        ("seal_column => 'total'", "42804"), ("seal_column => 'short'", "42804"),
        ("seal_column => 'status'", "42611"), ("seal_function => 'chained'", "22023"),
        ("sealed => 'rate', seal_column => 'seal'", "0A000"),
        *[(f"seal_column => 'seal', seal_function => '{name}'", "42883")
          for name in ("nothing", "md5(text)", "a b", "a.b.c.d", "chained(); SELECT 1")],
    ], ids=lambda value: value[:50])
    def test_a_bad_argument_changes_nothing(self, db, arguments, sqlstate):
        db.sql(f"""{TABLES}; {FUNCTION}; ALTER TABLE invoice ADD rate float, ADD short varchar(63);
                   CREATE TABLE stranger (x int);
                   CREATE TABLE twice (x int REFERENCES invoice, y int REFERENCES invoice)""")
        with raises_sqlstate(sqlstate):
            db.sql(f"SELECT serialgrain.add_gapless({NUMBERING}, {arguments})")
        assert db.value("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'gapless%'") == 0

    def test_a_column_that_is_generated_from_the_seal_cannot_be_in_it(self, db):
        db.sql(f"{TABLES}; ALTER TABLE invoice ADD code text GENERATED ALWAYS AS (left(seal,"
               " 4)) STORED")
        with raises_sqlstate("22023"):
            db.sql(ADD.replace("total,", "code,"))

    def test_equal_documents_of_two_scopes_must_be_able_to_have_equal_seals(self, db):
        db.sql(f"{TABLES}; ALTER TABLE invoice ADD UNIQUE (seal)")
        db.sql(f"BEGIN; {ADD.replace('total,', 'tenant,')}; ROLLBACK")
        fails_until_hint_is_run(db, ADD, "55000")

    def test_dropping_the_numbering_frees_the_lines(self, db):
        db.sql(BY_FUNCTION)
        issue(db)
        db.sql(f"{DROP}; DROP FUNCTION chained")
        assert db.value("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'gapless%'") == 0


class TestAnotherOwnersTable:
    @pytest.fixture
    def owner(self, db):
        role = new_role(db, "GRANT CREATE ON SCHEMA public TO {}")
        db.sql(f"{UNSEALED}; CREATE TABLE seen (who name)", user=role)
        issue(db, 2, user=role)
        return role

    def on_update(self, db, owner, body, kind="", timing=""):
        db.sql(f"""CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS
                       $$ BEGIN {body}; RETURN NULL; END $$;
                   CREATE {kind} TRIGGER react AFTER UPDATE ON invoice {timing}
                       FOR EACH ROW EXECUTE FUNCTION react()""", user=owner)

    def test_its_triggers_rules_and_checks_run_as_the_owner(self, db, owner):
        note = "INSERT INTO seen VALUES (current_user)"
        self.on_update(db, owner, note)
        db.sql(f"""CREATE RULE note AS ON UPDATE TO invoice DO ALSO {note};
                   ALTER TABLE invoice ADD CHECK (current_user = '{owner}')""", user=owner)
        db.sql(ADD_SEAL)
        assert db.sql("TABLE seen") == [(owner,)] * 4
        assert_sound(db, 2)

    @pytest.mark.parametrize("trigger", [("RESET ROLE",),
                                         ("NULL", "CONSTRAINT", "INITIALLY DEFERRED")])
    def test_only_its_owner_runs_a_trigger_that_could_get_back_to_the_caller(self, db, owner,
                                                                             trigger):
        self.on_update(db, owner, *trigger)
        with raises_sqlstate("42501"):
            db.sql(ADD_SEAL)
        db.sql(ADD_SEAL, user=owner)
        assert_sound(db, 2)

    def test_a_policy_that_binds_the_owner_leaves_no_row_unsealed(self, db, owner):
        db.sql("ALTER TABLE invoice ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        db.sql(ADD_SEAL)
        assert_sound(db, 2)

    def test_a_writer_cannot_store_seals_as_the_owner(self, db, owner):
        db.sql(ADD_SEAL, user=owner)
        db.sql(f"{LIFT}; UPDATE invoice SET seal = NULL")
        with raises_sqlstate("42501"):
            db.sql("""SELECT serialgrain_internal.store_seals(
                          t.oid, ARRAY[tgrelid], ARRAY[i.ctid], '{mine}', '')
                      FROM pg_trigger AS t, invoice AS i WHERE tgname = 'gapless_stamp_number'""",
                   user=new_role(db, "GRANT ALL ON invoice TO {}"))


class TestColumns:
    def test_the_seal_follows_renamed_ones(self, db):
        db.sql(SEALED)
        issue(db)
        for table, column in [("invoice", "total"), ("invoice", "seal"), ("invoice", "id"),
                              ("line", "price"), ("line", "invoice_id")]:
            db.sql(f"ALTER TABLE {table} RENAME {column} TO new_{column}")
        db.sql("INSERT INTO invoice DEFAULT VALUES; INSERT INTO line VALUES (2)")
        assert_sound(db, 2)
        for change in ("invoice SET new_total = 0", "line SET new_price = 0"):
            with raises_sqlstate("23001"):
                db.sql(f"UPDATE {change}")

    @pytest.mark.parametrize("drop", [
        "ALTER TABLE invoice DROP total", "ALTER TABLE invoice DROP seal",
        "ALTER TABLE invoice DROP id CASCADE", "ALTER TABLE line DROP price",
        "ALTER TABLE line DROP invoice_id", "DROP FUNCTION chained CASCADE"])
    def test_what_it_covers_cannot_be_dropped(self, db, drop):
        db.sql(BY_FUNCTION)
        fails_until_hint_is_run(db, drop, "2BP01")

    def test_a_wider_type_breaks_no_seal(self, db):
        db.sql(SEALED)
        issue(db)
        db.sql("""ALTER TABLE line ALTER price TYPE numeric(12, 4), ALTER item TYPE varchar(99),
                      ALTER invoice_id TYPE bigint;
                  ALTER TABLE invoice ALTER total TYPE bigint""")
        issue(db)
        assert_sound(db, 2)

    def test_a_type_that_the_seal_cannot_take_is_not_left_out_in_silence(self, db):
        db.sql(SEALED)
        issue(db)
        db.sql("ALTER TABLE invoice ALTER total TYPE float")
        for statement in (ISSUE.format(tenant="a"), "SELECT serialgrain.audit('invoice')"):
            with raises_sqlstate("0A000"):
                db.sql(statement)
