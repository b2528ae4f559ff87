"""A scratch copy of an example, and the database that it runs against."""

import os
import shutil
from pathlib import Path

from harness import Database, run
from toolchains import EXAMPLES, node_modules, python_programs

# Owns the database and is no superuser.
OWNER = "application"


class Example:
    def __init__(self, name: str, directory: Path, db: Database) -> None:
        self.directory = shutil.copytree(EXAMPLES / name, directory)
        self.db = db
        self.environment = {**db.server.client_environment, "PGUSER": OWNER, "PGDATABASE": db.name}
        if name in ("django", "sqlalchemy"):
            self.environment["PATH"] = f"{python_programs()}:{os.environ['PATH']}"
            # A test may edit a file within the second in which its bytecode was cached.
            self.environment["PYTHONDONTWRITEBYTECODE"] = "1"
        elif name in ("drizzle", "prisma"):
            (directory / "node_modules").symlink_to(node_modules(EXAMPLES / name))
        elif name == "jdbc":
            # The driver cannot use a Unix socket.
            db.server.configure({"listen_addresses": "127.0.0.1"})
            db.server.restart()
            self.environment["PGHOST"] = "127.0.0.1"

    def run(self, *command: str, check: bool = True) -> str:
        """Returns all that the command printed."""
        # Through env, which looks for the program on the example's own PATH.
        result = run("env", *command, environment=self.environment, cwd=self.directory, check=check)
        return result.stderr + result.stdout

    def tour(self) -> str:
        """Migrates, and inserts 104 tickets and an invoice."""
        return self.run("./run.sh")

    def edit(self, name: str, old: str, new: str = "") -> None:
        """Tests show a trap by taking its cure out of the example."""
        path = self.directory / name
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))

    def drawn(self) -> int:
        """How many numbers all counters together have issued."""
        return int(self.db.value("SELECT sum(last_issued) FROM serialgrain.status"))
