"""Administration on a database that was made by 0.1.0."""

from harness import Database


def test_the_warning_comes_before_the_update_and_renames_after_it(shop, installation):
    server = shop.db.server
    server.sql("CREATE ROLE status_reader LOGIN")
    server.create_database("tenants").sql("""
        GRANT SELECT ON serialgrain.status TO status_reader;
        GRANT EXECUTE ON FUNCTION serialgrain.actors TO status_reader;
        INSERT INTO serialgrain.gapless_counters VALUES ('G{#}{@old}', 7), ('gapless', 7)""")
    shop.switch_library(installation)
    db = Database(shop.db.server, "tenants")
    hints = []
    session = db.connect()
    session.add_notice_handler(lambda notice: hints.append(notice.message_hint))

    session.execute("SELECT serialgrain.advance('gapless', 50)")
    [hint] = hints
    assert "Update its row" in hint and "gapless_advance" not in hint

    db.sql("SELECT serial_next_text('T{#}', 'old') FROM generate_series(1, 1000)")
    db.sql("ALTER EXTENSION serialgrain UPDATE")
    assert db.value("SELECT serialgrain.rename_scope('old', 'new')") == 2
    assert db.sql("SELECT serial_next_text('T{#}', 'new'), serial_gapless_text('G{#}', 'new')") == [
        ("T1001", "G8")]
    assert db.sql("SELECT name FROM serialgrain.status WHERE scope = 'new'",
                  user="status_reader") == [("T{#}{@new}",)]
