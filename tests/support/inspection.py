"""Running `inspect`, and doing what it says."""

import json
import shlex
from contextlib import ExitStack

from tests.support.site import drop_database


def inspect(site, *options, user="visitor"):
    """The JSON, with its tables by their bare names."""
    dsn = site.primary.dsn(site.database, user)
    found = json.loads(site.run("inspect", dsn, "--format", "json", *options).out)
    return found | {"tables": {t["name"].removeprefix("public."): t for t in found["tables"]}}


def archive_option(site):
    """An archive database that does not exist yet. It goes with the site."""
    name = f"{site.database}_new"
    site.stack.callback(drop_database, site.archive, name)
    return "--archive", site.archive.dsn(name)


def follow(site, found, monkeypatch):
    """Take the printed steps as they are. Returns the result of each command."""
    passwords = site.folder / "pgpass"
    passwords.touch(mode=0o600)
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    sides = {
        "primary_sql": (site.primary, site.database),
        "archive_sql": (site.archive, "postgres"),
    }
    passwords.write_text("".join(f"*:{s.port}:*:*:{s.password}\n" for s, _ in sides.values()))
    for side, (server, database) in sides.items():
        with ExitStack() as stack:
            admin = stack.enter_context(server.connect(database))
            for statement in found[side]:
                if statement.startswith(r"\connect"):
                    admin = stack.enter_context(server.connect(shlex.split(statement)[1]))
                elif statement == r"\password archiver":  # which would prompt
                    admin.execute(f"ALTER ROLE archiver PASSWORD '{server.password}'")
                elif not ("CREATE ROLE" in statement and _has_role(admin)):  # from another test
                    admin.execute(statement)
    site.path.write_text(found["configuration"])
    monkeypatch.setattr(site, "write_config", lambda: ["--config", str(site.path)])
    *steps, check = [shlex.split(command)[1:] for command in found["commands"]]
    assert check == ["check"]
    return [site.run(*step) for step in steps]


def _has_role(admin):
    return admin.execute("SELECT to_regrole('archiver') IS NOT NULL").fetchone()[0]
