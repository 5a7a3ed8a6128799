"""docs/zabbix.md, followed against a real Zabbix server while values stream in."""

import re
import shlex
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor

from tests.support.site import DEPLOY, ROOT, eventually
from tests.support.zabbix import ITEMS, Zabbix


def test_from_a_stock_database_to_nightly_archiving(as_root, site):
    zabbix, now = Zabbix(site), int(time.time())
    old = now - 200 * 86400
    site.settings["tables"] = tomllib.loads((DEPLOY / "zabbix.toml").read_text())["tables"]
    guide = re.findall(
        r"(?m)^archiver (.*)", (ROOT / "docs/zabbix.md").read_text().split("## When")[0]
    )
    stop, sent = threading.Event(), []

    def stream():
        while not stop.wait(0.05):
            zabbix.send((key, int(time.time()), len(sent), len(sent)) for key in ITEMS.values())
            sent.append(True)

    def count(table, where):
        return site.value(f"SELECT count(*) FROM {table} WHERE {where}")

    with zabbix.running(), ThreadPoolExecutor(1) as pool:
        zabbix.send((key, old + n, 0, n) for key in ITEMS.values() for n in range(100))
        eventually(lambda: all(count(table, "true") == 100 for table in ITEMS))
        streaming = pool.submit(stream)
        try:
            for arguments in map(shlex.split, guide):
                if "--primary-admin" in arguments:
                    site.init()
                else:
                    result = site.run(*arguments)
            assert result.out.startswith("ARCHIVER OK")
            assert next(iter(site.tiers().values())) == "archived"
            [(month,)] = site.sql(
                f"SELECT tableoid::regclass::text FROM history WHERE clock = {old}"
            )

            zabbix.send([("f", old, 0, 999), ("f", old, 1, 7)])  # a duplicate, and a late value
            eventually(lambda: count("history", f"clock = {old}") == 2)
            assert site.on_stored(
                f"SELECT value FROM {{}} WHERE clock = {old} ORDER BY ns", month
            ) == [(0,), (7,)]

            site.archive.stop()
            try:
                site.run("offline")
                zabbix.send([("f", old, 2, 8)])
                eventually(lambda: count("history", f"clock = {old}") == 1)
            finally:
                site.archive.start()
            site.run("online")
        finally:
            stop.set()
            streaming.result()
        eventually(lambda: all(count(table, f"clock >= {now}") == len(sent) for table in ITEMS))
    assert [count(table, f"clock < {now}") for table in ITEMS] == [102, 100, 100, 100, 100]
    site.sql(f"INSERT INTO history (itemid, clock) VALUES (-1, {old}), (-1, {now})")
    [erase] = re.findall(r"(?m)^archiver (erase .*)", (ROOT / "docs/zabbix.md").read_text())
    assert "erased 2 rows" in site.run(*shlex.split(erase)).out
    site.run("verify")
