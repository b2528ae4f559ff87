"""Installs the frameworks that Debian does not have, outside the checkout."""

import shutil
import sys
from pathlib import Path

from harness import CHECKOUT, conda_environment, install_packages, run
from harness.system import cache_directory, create_once, digest

EXAMPLES = CHECKOUT / "examples"


def python_programs() -> Path:
    packages = ["python=3.12", "django=6.0", "sqlalchemy=2.1", "alembic=1.18", "psycopg=3.3"]
    return conda_environment(*packages) / "bin"


def node_modules(example: Path) -> Path:
    def create(directory: Path) -> None:
        print(f"Installing {example.name} from npm", file=sys.stderr)
        run("npm", "ci", cwd=shutil.copytree(example, directory))

    # Debian's npm conflicts with a Node.js from elsewhere, which brings its own.
    if not shutil.which("npm"):
        install_packages("npm")
    name = f"npm-{digest((example / 'package-lock.json').read_text())}"
    return create_once(cache_directory() / name, create) / "node_modules"
