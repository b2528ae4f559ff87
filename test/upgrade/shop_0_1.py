"""The part of the shop that was written for 0.1.0: every kind of counter and trigger in it.

Some tables have no unique index. No release asked for one, so they must go on without.
"""

from uses import Use, drawn, stamped

SET_UP = """
    CREATE EXTENSION citext;
    CREATE TYPE kind AS ENUM ('sale', 'credit');
    CREATE TABLE orders (no bigint PRIMARY KEY DEFAULT serial_next('orders'));
    CREATE TABLE entry (id uuid, number integer UNIQUE);
    CREATE TABLE invoice (id uuid, number text, tenant text, issued_on date, posted boolean,
                          UNIQUE (tenant, number));
    CREATE TABLE sale (id uuid, number varchar(20), sold_at timestamptz);
    CREATE TABLE refund (LIKE sale);
    CREATE TABLE ledger (id uuid, number bigint, book integer) PARTITION BY LIST (book);
    CREATE TABLE ledger_1 PARTITION OF ledger FOR VALUES IN (1);
    CREATE TABLE scoped (id uuid, a text, b text, c text, d text, e text,
                         mail citext, amount numeric, code char(5), kind kind, account uuid);

    CREATE TRIGGER number AFTER INSERT ON entry
        FOR EACH ROW EXECUTE FUNCTION serial_gapless('number', '{#}');
    CREATE TRIGGER number AFTER INSERT OR UPDATE ON invoice
        FOR EACH ROW WHEN (NEW.posted AND NEW.number IS NULL) EXECUTE FUNCTION
        serial_gapless('number', 'INV-{YYYY}-{#####}', 'scope=tenant', 'date=issued_on');
    CREATE TRIGGER number AFTER INSERT ON sale FOR EACH ROW EXECUTE FUNCTION
        serial_gapless('number', 'S{YY}{MM}-{###}', 'date=sold_at', 'counter=till-{YYYY}');
    CREATE TRIGGER number AFTER INSERT ON refund FOR EACH ROW EXECUTE FUNCTION
        serial_gapless('number', 'R{YY}{MM}-{###}', 'date=sold_at', 'counter=till-{YYYY}');
    CREATE TRIGGER number AFTER INSERT ON ledger
        FOR EACH ROW EXECUTE FUNCTION serial_gapless('number', '{#}', 'scope=book');
    CREATE TRIGGER a AFTER INSERT ON scoped FOR EACH ROW WHEN (NEW.mail IS NOT NULL)
        EXECUTE FUNCTION serial_gapless('a', 'A{#}', 'scope=mail');
    CREATE TRIGGER b AFTER INSERT ON scoped FOR EACH ROW WHEN (NEW.amount IS NOT NULL)
        EXECUTE FUNCTION serial_gapless('b', 'B{#}', 'scope=amount');
    CREATE TRIGGER c AFTER INSERT ON scoped FOR EACH ROW WHEN (NEW.code IS NOT NULL)
        EXECUTE FUNCTION serial_gapless('c', 'C{#}', 'scope=code');
    CREATE TRIGGER d AFTER INSERT ON scoped FOR EACH ROW WHEN (NEW.kind IS NOT NULL)
        EXECUTE FUNCTION serial_gapless('d', 'D{#}', 'scope=kind');
    CREATE TRIGGER e AFTER INSERT ON scoped FOR EACH ROW WHEN (NEW.account IS NOT NULL)
        EXECUTE FUNCTION serial_gapless('e', 'E{#}', 'scope=account');

    SELECT serialgrain.advance('imported', 5000), serialgrain.reset('restarted', 70);
    INSERT INTO serialgrain.counters (name, reserved) VALUES ('by hand', 800);
    INSERT INTO serialgrain.gapless_counters VALUES ('INV-2026-{#}{@moved in}', 4100);
    CREATE VIEW positions AS SELECT * FROM serialgrain.status;

    GRANT EXECUTE ON FUNCTION serial_next, serial_next_batch, serial_next_text, serial_gapless_now
        TO app;
    GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO app;
    GRANT SELECT ON serialgrain.status, serialgrain.workers TO reader;
    GRANT EXECUTE ON FUNCTION serialgrain.actors, serialgrain.worker_reports TO reader;
    GRANT SELECT ON serialgrain.counters, serialgrain.gapless_counters TO reader;
"""


def invoice(tenant, day="2026-03-01"):
    return {"tenant": f"'{tenant}'", "issued_on": f"'{day}'", "posted": "true"}


USES = [
    Use(("INSERT INTO orders DEFAULT VALUES RETURNING no",)),
    drawn("max(serial_next('busy')) FROM generate_series(1, 1000)", takes=1000),
    drawn("max(n) FROM serial_next_batch('labels', 3) AS n", takes=3),
    drawn("serial_next('imported')", after=5000),
    drawn("serial_next('restarted')", after=70),
    drawn("serial_next('by hand')", after=800),
    drawn("serial_next('Zoë''s {=odd}{+name}{@')"),
    drawn("serial_next(repeat('x', 255))"),
    drawn("serial_next_text('T-{####!}')", "T-{:04}"),
    drawn("serial_next_text('{{{YYYY}}}/{MM}/{DD}-{##}', '', '2026-03-01')",
          "{{2026}}/03/01-{:02}"),
    drawn("serial_next_text('FY{YYYY:apr}-{YY:apr+1}/{#}', '', '2026-03-01')", "FY2025-26/{}"),
    drawn("serial_next_text('{IYYY}W{IW}-{#}', '', '2027-01-01')", "2026W53-{}"),
    drawn("serial_next_text('P{YY}-{###}', 'acme', '2026-03-01')", "P26-{:03}"),
    drawn("serial_next_text('P{YY}-{###}', 'a}{@b', '2026-03-01')", "P26-{:03}"),
    drawn("serial_next_text('Q{YYYY}{MM}-{#}', 'acme', '2026-03-01', 'quotes-{YYYY}')",
          "Q202603-{}"),

    stamped("entry", {}, shares="entry"),
    stamped("entry", {}, then="SELECT serial_gapless_now()", shares="entry"),
    stamped("invoice", invoice("acme"), "INV-2026-{:05}"),
    stamped("invoice", invoice("acme", "2025-12-31"), "INV-2025-{:05}"),
    stamped("invoice", invoice("a}{@b"), "INV-2026-{:05}"),
    stamped("invoice", invoice("moved in"), "INV-2026-{:05}", after=4100),
    stamped("sale", {"sold_at": "'2026-12-31 23:30Z'"}, "S2612-{:03}", shares="till"),
    stamped("refund", {"sold_at": "'2026-01-01 00:30Z'"}, "R2601-{:03}", shares="till"),
    stamped("ledger", {"book": "1"}),
    stamped("scoped", {"mail": "'Zoe@Example'"}, "A{}", "a"),
    stamped("scoped", {"amount": "1.50"}, "B{}", "b"),
    stamped("scoped", {"code": "'ab'"}, "C{}", "c"),
    stamped("scoped", {"kind": "'credit'"}, "D{}", "d"),
    stamped("scoped", {"account": "md5('acme')::uuid"}, "E{}", "e"),
]

REFUSED = {}
AUDITED = ["entry", "invoice", "sale", "ledger", "scoped"]
