"""Monitoring calls `check` and `status` every minute, so they must cost the servers nothing."""

CHECKPOINT = "SELECT checkpoint_lsn FROM pg_control_checkpoint()"
JOURNAL = "SELECT xmin::text FROM archiver.copies"


def test_check_writes_nothing_and_a_failing_compsize_forces_no_checkpoint(on_btrfs, site):
    archive = site.settings["archives"]["cold"]
    archive["compsize"] = "false"
    site.archived()
    site.on_archive("CHECKPOINT")

    def traces():
        site.on_archive("CREATE TEMP TABLE work ()")  # so that a checkpoint has something to do
        return site.on_archive(CHECKPOINT), site.admin(JOURNAL)

    before = traces()
    site.findings()
    assert site.partitions()["2018-01"]["bytes_source"] == "apparent"
    del archive["compsize"]
    site.findings()
    assert traces() == before

    assert site.partitions()["2018-01"]["bytes_source"] == "compsize"
    assert all(now != then for now, then in zip(traces(), before, strict=True))
