"""Looking for a value where SQL on the table does not show it."""

from tests.support.site import FEBRUARY, JANUARY, MARCH

MARKER = "Zq7-who"  # short, so that pglz leaves its first occurrence in one piece
DAY = 86400
APRIL, MAY = MARCH + 31 * DAY, MARCH + 61 * DAY
MONTHS = {"01": JANUARY, "02": FEBRUARY, "03": MARCH, "04": APRIL, "05": MAY}


def fill(site, months):
    """A plain table with three series in each month, one of which is called MARKER."""
    site.sql(f"""CREATE TABLE history (who text NOT NULL, clock int NOT NULL, value float8, note json);
        CREATE INDEX ON history (who, clock);
        INSERT INTO history SELECT who, start + n * 3600, n, to_json(who)
        FROM unnest(ARRAY{[MONTHS[month] for month in months]}) start, generate_series(0, 49) n,
             unnest(ARRAY['Ann', '{MARKER}', 'Bob']) who""")
    site.configure(premake=0)


def traces(site):
    """The relations whose files have the marker, and those whose statistics have, on any server."""
    found = set()
    for server, database in [(site.primary, site.database), *site.archives.values()]:
        with server.connect(database) as admin:
            admin.execute("CHECKPOINT")
            relations = "SELECT pg_relation_filenode(oid)::text, relname, oid < 16384 FROM pg_class"
            names = {
                node: (name, is_catalog) for node, name, is_catalog in admin.execute(relations)
            }
            [(oid,)] = admin.execute("SELECT oid FROM pg_database WHERE datname = %s", [database])
            for file in [
                *server.data.glob(f"base/{oid}/*"),
                *server.data.glob(f"pg_tblspc/*/*/{oid}/*"),
            ]:
                name, is_catalog = names.get(file.name.partition("_")[0], (file.name, False))
                if not is_catalog and MARKER.encode() in file.read_bytes():
                    found.add(name)
            for view in ("pg_stats", "pg_stats_ext"):
                query = f"SELECT tablename FROM {view} s WHERE strpos(s::text, %s) > 0"
                found |= {f"statistics of {name}" for (name,) in admin.execute(query, [MARKER])}
    return found
