"""What `import` refuses, where it can put rows, and what `export` will not overwrite."""

import hashlib
import json
import shutil
import subprocess
import sys

from tests.support import exports
from tests.support.site import IN_JANUARY, JANUARY, ROOT, open_site


def test_bad_files_and_occupied_periods_change_nothing(site):
    site.history()
    site.init()
    before, place = site.rows(), site.folder / "lake"
    importing = ("import", "2018-01", "--from", str(place))
    site.run("export", "2018", "--to", str(place))
    assert "the period has rows" in site.run(*importing, code=1).err
    site.sql("DROP TABLE history_y2018m01")
    schema, january = site.dump("--schema=public"), exports.folder(place)
    part, listing = january / "part-0.parquet", january / "_manifest.json"
    good, listed = part.read_bytes(), exports.manifest(place)
    february = (exports.folder(place, "2018-02") / "part-0.parquet").read_bytes()

    def vouching_for(content):
        entry = {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        return json.dumps(listed | {"files": [listed["files"][0] | entry]})

    for content, text, complaint in (
        (good[:-9], json.dumps(listed), "is truncated"),
        (good[:99] + b"?" + good[100:], json.dumps(listed), "SHA-256"),
        (february, json.dumps(listed), "another file"),
        (b"text", vouching_for(b"text"), "another file"),
        (good, json.dumps(listed | {"checksum": "1"}), "but other values"),
        (good, json.dumps(listed | {"format": 2}), "no manifest that this version can read"),
        (good, json.dumps(listed | {"lower": "1'); --"}), "is damaged"),
        (good, "{", "is damaged"),
        (good, json.dumps(exports.manifest(place, "2018-02")), "has the export of 2018-02"),
    ):
        part.write_bytes(content)
        listing.write_text(text)
        assert complaint in site.run(*importing, code=1).err
    listing.write_text(json.dumps(listed | {"checksum": "1"}))
    assert "but other values" in site.run(*importing, "--dry-run", code=1).err
    listing.unlink()
    assert "no manifest" in site.run(*importing, code=1).err
    assert "no export lies" in site.run("import", "2019", "--from", str(place), code=1).err
    listing.write_text(json.dumps(listed))
    assert "rows intact" in site.run(*importing, "--dry-run").out
    assert (site.dump("--schema=public"), site.leftovers()) == (schema, [])

    site.run(*importing)
    assert (site.rows(), site.leftovers()) == (before, [])
    # An archived period that has been emptied is empty too.
    site.run("move", "2018-01")
    site.sql(f"DELETE FROM history WHERE {IN_JANUARY}")
    site.run(*importing)
    assert (site.rows(), site.tiers()["2018-01"], site.leftovers()) == (before, "hot", [])


def test_migrations_and_other_installations(site, servers):
    site.history()
    site.sql("ALTER TABLE history ADD twice float8 GENERATED ALWAYS AS (value * 2) STORED")
    site.init()
    place = site.folder / "lake"
    exporting, importing = (
        ("export", "2018-01", "--to", str(place)),
        ("import", "2018-01", "--from", str(place)),
    )
    site.run(*exporting)

    with open_site(servers.primary, servers.archive) as other:
        other.sql("""CREATE TABLE history (ns int, value real, clock int, itemid bigint) PARTITION BY RANGE (clock);
                     CREATE TABLE others PARTITION OF history DEFAULT;
                     CREATE TABLE items (itemid bigint PRIMARY KEY); INSERT INTO items VALUES (10000), (10001);
                     ALTER TABLE history ADD FOREIGN KEY (itemid) REFERENCES items""")
        other.init()
        refusal = other.run(*importing, code=1).err
        assert "twice, which the table lacks" in refusal
        other.sql("ALTER TABLE history ALTER value TYPE float8, ADD twice float8")
        assert "foreign key" in other.run(*importing, code=1).err
        other.sql("INSERT INTO items VALUES (10002)")
        other.run(*importing)
        columns = "(SELECT itemid, clock, value, ns, twice FROM history WHERE " + IN_JANUARY + ")"
        assert other.rows(columns) == site.rows(columns)
        other.sql("DELETE FROM history WHERE itemid = 10000")
        assert "of another installation" in other.run(*exporting, code=1).err

    site.sql("""ALTER TABLE history RENAME itemid TO item; ALTER TABLE history DROP ns;
                ALTER TABLE history ADD ns text DEFAULT 'new'""")
    before, written = site.rows(), exports.files(place)
    bound = site.value(
        "SELECT pg_get_expr(relpartbound, 0) FROM pg_class WHERE relname = 'history_y2018m01'"
    )
    # A later partition of that period does not take the place of what may be the only copy.
    site.sql(f"DROP TABLE history_y2018m01; CREATE TABLE again PARTITION OF history {bound}")
    assert "as it is empty" in site.run(*exporting).out
    site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1)")
    assert "of an earlier partition" in site.run(*exporting, code=1).err
    assert exports.files(place) == written
    shutil.copytree(place, site.folder / "copy")
    site.run("export", "2018-01", "--to", str(site.folder / "copy"), "--replace")
    assert exports.count(site.folder / "copy") == 1

    site.sql("TRUNCATE again")
    site.run(*importing)
    assert site.rows() == before
    assert "proven identical" in site.run(*exporting).out  # it is the same partition again
    assert exports.count(place, "ns = 'new'") == site.value("SELECT count(*) FROM again")


def test_wrong_places_and_a_missing_extra(site):
    site.history()
    site.init()
    for place in (
        "",
        "gs://bucket",
        "s3://",
        "s3://key:hunter2@bucket/x",
        "s3://bucket?secret=hunter2",
    ):
        refusal = site.run("export", "2018", "--to", place, code=2).text
        assert "s3://BUCKET/PATH" in refusal and "hunter2" not in refusal
    assert "has no export_to" in site.run("export", "2018", code=2).err
    assert (
        "no folder" in site.run("export", "2018", "--to", str(site.path), "--dry-run", code=1).err
    )

    program = (
        "import sys; sys.modules['pyarrow'] = None; from archiver.cli.main import main; main()"
    )
    call = [
        sys.executable,
        "-c",
        program,
        *site.write_config(),
        "export",
        "2018",
        "--to",
        site.folder,
    ]
    without = subprocess.run(call, cwd=ROOT, capture_output=True, text=True)
    assert without.returncode == 1
    assert "[parquet]" in without.stderr and "Traceback" not in without.stderr
