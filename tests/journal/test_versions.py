"""Formats that this code does not know."""

import pytest


@pytest.mark.parametrize("side", ["primary", "archive"])
def test_a_newer_format_is_refused(site, side):
    site.archived()
    if side == "primary":
        site.admin("UPDATE archiver.installation SET version = 99")
    else:
        site.on_archive(f"UPDATE {site.stored().split('.')[0]}.installation SET version = 99")
    for command in (["init"], ["move", "2018-02"], ["verify"]):
        assert "format version 99" in site.run(*command, code=1).err
