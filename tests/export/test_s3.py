"""The same on a real S3 server, reached by the usual AWS variables."""

import os

from pyarrow import fs

from tests.export.test_export_to import erase
from tests.support import exports
from tests.support.site import JANUARY


def test_s3(site, monkeypatch):
    before = site.archived()
    with exports.minio(site.folder / "minio", monkeypatch) as s3:
        place, said = "s3://lake/some/where", ""
        secrets = [
            os.environ["AWS_ACCESS_KEY_ID"],
            os.environ["AWS_SECRET_ACCESS_KEY"],
            "wrong-key",
        ]
        site.configure(export_to=place)
        said += site.run("export", "2018").text
        assert site.run("export", "2018", "--to", f"{place}/").out.count("unchanged") == 2
        site.sql(f"INSERT INTO history VALUES (1, {JANUARY}, 1, 1)")
        said += site.run("export", "2018").text
        assert erase(site, "itemid = 1").rows == {"2018-01": 1}
        listed = s3.get_file_info(fs.FileSelector("lake", recursive=True))
        assert (
            sorted(f.base_name for f in listed if f.is_file)
            == ["_manifest.json"] * 2 + ["part-0.parquet"] * 2
        )
        copy = site.folder / "copy"
        for file in (f for f in listed if f.is_file):
            (copy / file.path).parent.mkdir(parents=True, exist_ok=True)
            with s3.open_input_file(file.path) as content:
                (copy / file.path).write_bytes(content.read())
        assert exports.count(copy / "lake/some/where") == len(before)

        site.sql("DELETE FROM history")
        said += site.run("import", "2018").text
        assert site.rows() == before

        assert "no such bucket" in site.run("export", "2018-02", "--to", "s3://other", code=1).err
        for name in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"):
            monkeypatch.setenv(name, "wrong-key")
            said += (refusal := site.run("export", "2018-02", code=1).text)
            assert "AWS_SECRET_ACCESS_KEY" in refusal
        said += site.run("log").text
    assert not [secret for secret in secrets if secret in said]
