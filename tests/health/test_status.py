"""`status`, and the names in what we print."""

from prometheus_client.parser import text_string_to_metric_families


def test_names_stay_text_in_every_format(site):
    name = 'a"\\\n[red]\x1b|b'
    quoted = '"' + name.replace('"', '""') + '"'
    site.history()
    site.sql(f"ALTER TABLE history RENAME TO {quoted}")
    site.only(quoted)
    site.init()
    results = site.run("move", "2018-01"), site.run("status"), site.run("check", code=2)
    texts = [result.text for result in results]
    assert all("[red]\\x1b" in text and "\x1b" not in text for text in texts)
    assert site.status()["tables"][0]["name"] == f"public.{name}"
    families = text_string_to_metric_families(site.run("status", "--format", "prometheus").out)
    samples = {
        (s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples
    }
    assert samples["archiver_rows", "archived", f"public.{name}"] == 2232
    assert samples["archiver_archive_up", "cold"] == 1
