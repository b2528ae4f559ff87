"""Each way of getting the extension, followed outside the checkout, ends in a number."""

import shutil

import pytest

from harness import CHECKOUT, run
from harness.build import JOBS, copy_postgres
from harness.postgres import find_postgres
from harness.system import private_directory


@pytest.fixture
def bare():
    """A private PostgreSQL that does not have the extension."""
    postgres = find_postgres()
    if postgres.from_conda:
        pytest.skip("plain make needs the compiler that conda-forge built its server with")
    directory = private_directory()
    yield copy_postgres(postgres, directory / "prefix")
    shutil.rmtree(directory)


@pytest.fixture
def unpacked(bare, tmp_path):
    """The contents of the archive that `make dist` writes."""
    run("make", "-f", CHECKOUT / "Makefile", f"PG_CONFIG={bare.postgres.pg_config}", "dist",
        cwd=tmp_path)
    [archive] = tmp_path.glob("serialgrain-*.tar.gz")
    run("tar", "-xf", archive, cwd=tmp_path)
    return tmp_path / archive.name.removesuffix(".tar.gz")


def assert_draws(server):
    shop = server.create_database("shop")
    assert shop.sql("SELECT serial_next('orders') FROM generate_series(1, 2)") == [(1,), (2,)]


def test_source_archive_with_make(bare, unpacked, start_server):
    make = ["make", JOBS, f"PG_CONFIG={bare.postgres.pg_config}"]
    run(*make, cwd=unpacked)
    run(*make, "install", f"DESTDIR={bare.prefix}", cwd=unpacked)

    server = start_server(installation=bare)
    assert_draws(server)
    run(*make, "installcheck", environment=server.client_environment, cwd=unpacked)

    run(*make, "uninstall", f"DESTDIR={bare.prefix}", cwd=unpacked)
    assert not list(bare.prefix.rglob("serialgrain*"))


def test_clone_with_cmake(bare, tmp_path, start_server):
    clone, build = tmp_path / "clone", tmp_path / "build"
    run("git", "clone", CHECKOUT.as_uri(), clone)
    run("cmake", "-S", clone, "-B", build, f"-DPG_CONFIG={bare.postgres.pg_config}",
        "-DBUILD_TESTING=OFF")
    run("cmake", "--build", build, JOBS)
    run("cmake", "--install", build, environment={"DESTDIR": str(bare.prefix)})

    assert_draws(start_server(installation=bare))


def test_debian_package(bare, unpacked, start_server):
    major = bare.postgres.major
    environment = {"PG_SUPPORTED_VERSIONS": str(major), "DEB_BUILD_OPTIONS": "nocheck"}
    run("pg_buildext", "updatecontrol", environment=environment, cwd=unpacked)
    run("dpkg-buildpackage", "--build=binary", "--no-sign", "--build-profiles=nocheck",
        environment=environment, cwd=unpacked)
    [package] = unpacked.parent.glob(f"postgresql-{major}-serialgrain_*.deb")
    assert f"postgresql-{major}" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, bare.prefix)

    assert_draws(start_server(installation=bare))
