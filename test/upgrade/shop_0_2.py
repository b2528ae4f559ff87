"""The part of the shop that was written for 0.2.0, with every argument and option that it added."""

from uses import drawn, stamped

SET_UP = """
    CREATE TABLE bill (id uuid, number text, tenant text, kind kind, issued_on date, status text,
                       UNIQUE (tenant, number));
    SELECT serialgrain.add_gapless('bill', 'number', '{scope:2}-{YYYY}-{####}',
        scope => 'tenant, kind', date_column => 'issued_on', condition => 'NEW.status <> ''draft''',
        in_date_order => true);

    CREATE TABLE receipt (id uuid, number text UNIQUE, paid_at timestamptz);
    SET serialgrain.time_zone = 'Asia/Shanghai';
    SELECT serialgrain.add_gapless('receipt', 'number', 'R{YY}{MM}-{###:100..}',
        date_column => 'paid_at', counter => 'receipt-{YYYY}');
    RESET serialgrain.time_zone;

    CREATE TABLE letter (id uuid, number text UNIQUE, format text);
    SELECT serialgrain.add_gapless('letter', 'number', template_column => 'format',
        counter => 'letter');

    CREATE TABLE debit (id uuid, number bigint UNIQUE);
    CREATE TABLE credit (LIKE debit INCLUDING ALL);
    SELECT serialgrain.add_gapless(relation, 'number', series => 'books', protect => false)
    FROM unnest('{debit, credit}'::regclass[]) AS relation;

    -- It has no index, and its series keeps the name that the table had.
    CREATE TABLE journal (id uuid, number integer, book integer) PARTITION BY LIST (book);
    CREATE TABLE journal_1 PARTITION OF journal FOR VALUES IN (1);
    SELECT serialgrain.add_gapless('journal', 'number', scope => 'book');
    ALTER TABLE journal RENAME TO daybook;

    CREATE FUNCTION is_due(amount numeric) RETURNS boolean LANGUAGE plpgsql
        AS 'BEGIN RETURN amount > 0; END';
    CREATE TABLE reminder (id uuid, number text UNIQUE, amount numeric);
    INSERT INTO reminder VALUES (NULL, 'M40', 1), (NULL, 'M41', 1);
    SELECT serialgrain.add_gapless('reminder', 'number', 'M{#}', condition => 'is_due(NEW.amount)');

    CREATE TABLE memo (id uuid, number text, tenant text, kind kind, sent_at timestamptz,
                       format text);
    CREATE TRIGGER number AFTER INSERT OR UPDATE ON memo FOR EACH ROW WHEN (NEW.number IS NULL)
        EXECUTE FUNCTION serial_gapless('number', '{#}', 'scope=tenant', 'scope2=kind',
            'date=sent_at', 'zone=Asia/Shanghai', 'template=format', 'order=date', 'stamp=writer');
    CREATE TRIGGER keep_number BEFORE UPDATE ON memo
        FOR EACH ROW EXECUTE FUNCTION serialgrain.keep_number('number');
    CREATE TABLE note (id uuid, number integer);
    CREATE TRIGGER number AFTER INSERT ON note
        FOR EACH ROW EXECUTE FUNCTION serial_gapless('number', '{#}', 'series=notes');

    SELECT serialgrain.gapless_advance('{=public.bill.number}{scope:2}-2026-{#}{+sale}{@zeta}', 60);
    CREATE VIEW gapless_positions AS SELECT * FROM serialgrain.gapless_status;

    GRANT EXECUTE ON FUNCTION serial_next_between, serial_gapless_next, serial_gapless_batch,
        serial_gapless_text TO app;
    GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO app;
    GRANT SELECT ON serialgrain.stats, serialgrain.gapless_status TO reader;
    GRANT EXECUTE ON FUNCTION serialgrain.totals, serialgrain.list_counters TO reader;
    GRANT EXECUTE ON FUNCTION
        serial_gapless, serialgrain.add_gapless, serialgrain.drop_gapless, serialgrain.catch_up,
        serialgrain.gapless_advance, serialgrain.gapless_raise, serialgrain.list_counters,
        serialgrain.peek TO billing;
"""
NEW_YEAR_IN_SHANGHAI = "'2026-12-31 20:00Z'"


def bill(tenant, kind="sale"):
    return {"tenant": f"'{tenant}'", "kind": f"'{kind}'", "issued_on": "'2026-03-01'",
            "status": "'sent'"}


USES = [
    drawn("serial_next_between('permits', 501, 999999)", after=500),
    drawn("serial_next_text('{scope}/{RM}/{YYYY+543}/{#:70..}', 'HR', '2026-09-01')",
          "HR/IX/2569/{}", after=69),
    drawn("serial_gapless_next('vouchers', 500)", after=499, gapless=True),
    drawn("max(n) FROM serial_gapless_batch('stamps', 3) AS n", takes=3, gapless=True),
    drawn("serial_gapless_text('V{YY}-{###}', 'acme', '2026-03-01')", "V26-{:03}", gapless=True),

    stamped("bill", bill("acme"), "sale-2026-{:04}"),
    stamped("bill", bill("acme", "credit"), "credit-2026-{:04}"),
    stamped("bill", bill("zeta"), "sale-2026-{:04}", after=60),
    stamped("receipt", {"paid_at": NEW_YEAR_IN_SHANGHAI}, "R2701-{}", after=99, shares="receipt"),
    stamped("receipt", {"paid_at": "'2027-06-15Z'"}, "R2706-{}", after=99, shares="receipt"),
    stamped("letter", {"format": "'A{##}'"}, "A{:02}", shares="letter"),
    stamped("letter", {"format": "'B/{#}'"}, "B/{}", shares="letter"),
    stamped("debit", {}, shares="books"),
    stamped("credit", {}, shares="books"),
    stamped("daybook", {"book": "1"}),
    stamped("reminder", {"amount": "5"}, "M{}", after=41),
    stamped("memo", {"tenant": "'acme'", "kind": "'sale'", "sent_at": NEW_YEAR_IN_SHANGHAI,
                     "format": "'N{YYYY}-{#}'"}, "N2027-{}"),
    stamped("note", {}),
]
REFUSED = {
    "DELETE FROM bill": "23001",
    "TRUNCATE daybook": "23001",
    "UPDATE letter SET number = number || 0": "23001",
    "INSERT INTO reminder VALUES (NULL, 'M999', 1)": "428C9",
    "INSERT INTO bill VALUES (NULL, NULL, 'acme', 'sale', '2026-02-28', 'sent')": "23514",
}
# No release can audit memo, whose rows bring their templates to a trigger with no series.
AUDITED = ["bill", "receipt", "letter", "debit", "daybook", "reminder", "note"]
