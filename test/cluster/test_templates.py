"""Document numbers, where one session in one encoding cannot show it. See sql/templates.sql too."""

import pytest

from harness import raises_sqlstate, run_concurrently


@pytest.mark.parametrize("server_encoding, client_encoding",
                         [("UTF8", "GBK"), ("EUC_CN", "UTF8")])
def test_chinese_templates_work_in_any_encoding(server, server_encoding, client_encoding):
    db = server.create_database(f"{server_encoding}_{client_encoding}",
                                options=f"ENCODING '{server_encoding}' TEMPLATE template0")
    connection = db.connect(client_encoding=client_encoding)
    query = ("SELECT serial_next_text(%(template)s, '北京', '2026-03-01'),"
             " serialgrain.counter_name(%(template)s, '北京', '2026-03-01')")

    for number in ("001", "002"):
        assert connection.execute(query, {"template": "发票{YYYY}年第{###}号"}).fetchone() == (
            f"发票2026年第{number}号", "发票2026年第{#}号{@北京}")
    with raises_sqlstate("22023") as error:
        connection.execute(query, {"template": "发票{年}{###}"})
    assert error.diag.message_detail.startswith('"{年}" at character 3 ')
    db.drop()


@pytest.mark.parametrize("typed", ["单｛YY｝-｛###！｝", "单{YY}-{＃＃＃!}", "单{ＹＹ}-{###!}"])
def test_full_width_characters_are_pointed_out(db, typed):
    with raises_sqlstate("22023") as error:
        db.sql("SELECT serial_next_text(%s)", [typed])
    assert error.diag.message_hint.endswith('full-width characters. Did you mean "单{YY}-{###!}"?')


def test_clients_in_different_time_zones_share_one_series(db):
    db.sql(f"ALTER DATABASE {db.name} SET serialgrain.time_zone = 'Asia/Shanghai'")
    zones = ["Pacific/Kiritimati", "Pacific/Pago_Pago", "UTC", "Asia/Kathmandu"]

    def client(index):
        return db.sql(
            f"SET TimeZone = '{zones[index]}'; SET DateStyle = 'SQL, DMY';"
            "SELECT serial_next_text('{YYYY}{MM}{DD}-{#}'),"
            " to_char(now() AT TIME ZONE 'Asia/Shanghai', 'YYYYMMDD') FROM generate_series(1, 500)")

    rows = [row for rows in run_concurrently(len(zones), client) for row in rows]
    days = [day for _, day in rows]  # two, if midnight has just passed
    assert all(text.startswith(day) for text, day in rows)
    assert sorted(text for text, _ in rows) == sorted(
        f"{day}-{number + 1}" for day in set(days) for number in range(days.count(day)))


def test_a_hint_narrows_only_the_tokens(db):
    with raises_sqlstate("22023") as error:
        db.sql("SELECT serial_next_text('№（甲）｛###｝')")
    assert error.diag.message_hint.endswith('Did you mean "№（甲）{###}"?')
