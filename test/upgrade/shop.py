"""An application that has grown with each release, and uses all that the release offers.

Each part has SET_UP, a script for the database's owner; USES, its ways to get a number; REFUSED,
statements with the SQLSTATE that they must fail with; and AUDITED, its gapless tables.
"""

import re
from contextlib import contextmanager

import psycopg

import shop_0_1
import shop_0_2
from harness import raises_sqlstate
from releases import VERSIONS, release

PARTS = {"0.1.0": shop_0_1, "0.2.0": shop_0_2}
ROLES = """
    CREATE ROLE owner LOGIN CREATEDB;
    CREATE ROLE app LOGIN;
    CREATE ROLE billing LOGIN;
    CREATE ROLE reader LOGIN;
    CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
"""
COUNTERS = """
    SELECT 'ordinary', name FROM serialgrain.counters
    UNION ALL SELECT 'gapless', name FROM serialgrain.gapless_counters ORDER BY 1, 2
"""


class Shop:
    """The application, with its own record of where each counter stands."""

    def __init__(self, server, history, files_of=release):
        """The server runs the history's first version, and `files_of` gives each later one."""
        server.sql(ROLES)
        self.db = server.create_database("shop", owner="owner")
        self._parts, self._uses, self._positions = [], [], {}
        for version in history:
            if version != history[0]:
                self.switch_library(files_of(version))
                self.update()
            for new in VERSIONS[len(self._parts):VERSIONS.index(version) + 1]:
                self._add(PARTS[new])
            self._draw_each(may_skip=False)
        self._counters = self.db.sql(COUNTERS)
        self.assert_continues()

    def _add(self, part):
        self.db.sql(part.SET_UP, user="owner")
        self._parts.append(part)
        self._uses += part.USES
        self._positions |= {use.shares or use: use.after for use in part.USES}

    def switch_library(self, installation, mode="fast"):
        """Stops the server, and starts it on the files of another installation."""
        self.db.server.stop(mode)
        self.db.server.installation = installation
        self.db.server.start()

    def update(self, user="owner"):
        self.db.sql("ALTER EXTENSION serialgrain UPDATE", user=user)

    def version(self):
        return self.db.value("SELECT extversion FROM pg_extension WHERE extname = 'serialgrain'")

    def awaits_update(self):
        # The library of 0.1.0 does not tell its version.
        library = self.db.value("SELECT current_setting('serialgrain.library_version', true)")
        return library not in (None, self.version())

    @contextmanager
    def may_ask_for_the_update(self):
        """For all but draws and numbered tables, which must work before the update too."""
        try:
            yield
        except psycopg.errors.ObjectNotInPrerequisiteState as error:
            if not (self.awaits_update() and "ALTER EXTENSION serialgrain UPDATE" in str(error)):
                raise

    def assert_continues(self, may_skip=False):
        """Takes a number in each way. Gapless ones never skip, whatever `may_skip` says."""
        self._draw_each(may_skip)
        # A right number could also come from a new counter that was started after the rows.
        assert self.db.sql(COUNTERS) == self._counters
        with self.db.connect("owner") as session:
            for part in self._parts:
                for statement, sqlstate in part.REFUSED.items():
                    with raises_sqlstate(sqlstate):
                        session.execute(statement)
        with self.may_ask_for_the_update():
            self._assert_is_monitored()

    def assert_continues_under_new_names(self):
        self._counters = self.db.sql(COUNTERS)
        self.assert_continues()

    def assert_passes_the_audit(self):
        with self.db.connect("owner") as session:
            for table in (table for part in self._parts for table in part.AUDITED):
                lines = session.execute(
                    "SELECT counter, rows, ok FROM serialgrain.audit(%s)", [table]).fetchall()
                assert lines and all(rows > 0 and ok for _, rows, ok in lines), lines

    def _draw_each(self, may_skip):
        with self.db.connect("app") as session:
            for use in self._uses:
                for statement in use.statements:
                    cursor = session.execute(statement)
                text = str(cursor.fetchone()[0])
                number = self._positions[use.shares or use] + use.takes
                if may_skip and not use.gapless:
                    number = max(number, int(re.findall(r"\d+$", text)[0]))
                assert text == use.printed.format(number), use.statements
                self._positions[use.shares or use] = number

    def _assert_is_monitored(self):
        ordinary = sorted(self._positions[use] for use in self._uses if not use.gapless)
        for user in ("owner", "reader", "monitor"):
            status = self.db.sql("SELECT last_issued FROM serialgrain.status ORDER BY 1", user=user)
            assert [position for position, in status] == ordinary
            assert self.db.value("SELECT count(last_error) FROM serialgrain.workers",
                                 user=user) == 0
