"""Debian's SQL exporter for Prometheus, with the configuration that we ship."""

import re
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
import yaml

from harness import CHECKOUT, free_port, install_packages, raises_sqlstate, wait_until

COUNTS = ["leases", "settles", "evictions", "waits", "timeouts", "errors"]


@pytest.fixture
def shop(start_server):
    return start_server({"serialgrain.settle_after": "1h"}).create_database("shop")


@pytest.fixture
def configuration_file(shop, tmp_path):
    shop.sql("CREATE ROLE prometheus LOGIN IN ROLE pg_monitor")
    address = urlencode({"host": shop.server.host, "port": shop.server.port, "sslmode": "disable"})
    configuration = yaml.safe_load((CHECKOUT / "monitoring/sql_exporter.yaml").read_text())
    [job] = configuration["jobs"]
    job.update(interval="100ms", connections=[f"postgres://prometheus@/{shop.name}?{address}"])
    file = tmp_path / "exporter.yaml"
    file.write_text(yaml.safe_dump(configuration))
    return file


@pytest.fixture
def scrape(configuration_file):
    install_packages("prometheus-sql-exporter")
    port = free_port()

    def scrape():
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        try:
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
        except ConnectionRefusedError:
            return {}
        finally:
            connection.close()
        samples = re.findall(r'^sql_serialgrain\{col="(\w+)".*\} (\S+)$', page, re.MULTILINE)
        return {name: float(count) for name, count in samples}

    with subprocess.Popen(
        ["prometheus-sql-exporter", f"-web.listen-address=127.0.0.1:{port}",
         f"-config.file={configuration_file}"], env={"PATH": "/usr/bin", "LOGLEVEL": "WARN"},
    ) as exporter:
        try:
            wait_until(lambda: exporter.poll() is not None or scrape())
            assert exporter.poll() is None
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
        wait_until(lambda: scrape()["timeouts"] == 1)
