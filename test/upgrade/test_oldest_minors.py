"""A module built against the latest minor release's headers works on the oldest that we name.

apt installs the latest headers whatever the server's age, and their inline functions can call
what an older server lacks.
"""

import pytest

from harness import CHECKOUT, install
from harness.postgres import OLDEST_MINORS, conda_postgres
from regress import assert_passed, run_regress


@pytest.mark.parametrize("minor", OLDEST_MINORS)
def test_the_module_loads_and_passes_regress(scratch_installation, start_server, minor, tmp_path):
    oldest = conda_postgres(minor)
    # The server resolves every symbol as it loads a library, so a missing one stops it here.
    server = start_server(installation=scratch_installation(oldest, install(oldest.major)))

    assert server.value("SHOW server_version") == minor
    assert_passed(run_regress(server, CHECKOUT, tmp_path), tmp_path)
