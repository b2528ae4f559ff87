"""Debian's Prometheus exporter, with the query file that we ship."""

import re
import subprocess
from http.client import HTTPConnection

import pytest

from harness import CHECKOUT, free_port, install_packages, raises_sqlstate, wait_until

COUNTS = ["leases", "settles", "evictions", "waits", "timeouts", "errors"]


@pytest.fixture
def shop(start_server):
    return start_server({"serialgrain.settle_after": "1h"}).create_database("shop")


@pytest.fixture
def scrape(shop, tmp_path):
    install_packages("prometheus-postgres-exporter")
    shop.sql("CREATE ROLE prometheus LOGIN IN ROLE pg_monitor")
    address, port = shop.server.conninfo(shop.name, "prometheus"), free_port()

    def scrape():
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        try:
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
        except ConnectionRefusedError:
            return None
        finally:
            connection.close()
        assert "\npg_exporter_last_scrape_error 0\n" in page, log.read_text()
        samples = re.findall(r"^serialgrain_(\w+)_total\{.*\} (\S+)$", page, re.MULTILINE)
        assert all(f"# TYPE serialgrain_{name}_total counter" in page for name, _ in samples)
        return {name: float(count) for name, count in samples}

    log = tmp_path / "exporter.log"
    with log.open("w") as output, subprocess.Popen(
        ["prometheus-postgres-exporter", f"--web.listen-address=127.0.0.1:{port}",
         f"--extend.query-path={CHECKOUT / 'monitoring/postgres_exporter.yaml'}",
         # Those are the exporter's own, and an old one does not know a newer server's catalogs.
         "--disable-default-metrics", "--disable-settings-metrics", "--no-collector.bgwriter"],
        env={"PATH": "/usr/bin", "DATA_SOURCE_NAME": f"{address} sslmode=disable"},
        stdout=output, stderr=output,
    ) as exporter:
        try:
            wait_until(lambda: exporter.poll() is not None or scrape() is not None)
            assert exporter.poll() is None, log.read_text()
            yield scrape
        finally:
            exporter.terminate()


def test_a_monitor_sees_a_timeout_while_the_store_is_locked(shop, scrape):
    assert scrape() == dict.fromkeys(COUNTS, 0)
    shop.sql("SELECT serial_next('a')")
    wait_until(lambda: scrape()["leases"] >= 1)

    with shop.connect(autocommit=False) as locker:
        locker.execute("LOCK serialgrain.counters")
        with raises_sqlstate("55P03"):
            shop.sql("SET serialgrain.wait_timeout = 50; SELECT serial_next('b')")
        assert scrape()["timeouts"] == 1
