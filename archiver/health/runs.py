"""Findings from the history of nightly runs: the last one, and transaction ID wraparound."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from archiver.catalog import servers
from archiver.db import PRIMARY, Context, ServerId
from archiver.health.finding import Finding, Level, critical, warning
from archiver.journal.records import Run

# PostgreSQL stops taking writes three million transactions short of 2^31.
XID_LIMIT = 2**31 - 3_000_000


def last_run(runs: Sequence[Run], now: datetime) -> Iterator[Finding]:
    schedule = "schedule `archiver run` nightly, with cron or systemd"
    if not runs:
        yield warning("`archiver run` has never run", schedule)
        return
    age = now - runs[0].finished_at
    if age > timedelta(hours=36):
        level = critical if age > timedelta(days=7) else warning
        yield level(f"the last run was {age / timedelta(days=1):.1f} days ago", schedule)
    if runs[0].errors:
        yield warning(f"the last run failed: {runs[0].errors[0]}", "run `archiver run` to see more")


def wraparound(context: Context, server: ServerId, runs: Sequence[Run]) -> Finding:
    session = context.session(server)
    facts, now = servers.facts(session), context.now
    message = f"{session.label}: transaction ID age {facts.xid_age:,} in {facts.oldest_database}"
    key = "" if server is PRIMARY else server
    samples = [
        run
        for run in runs
        if timedelta(hours=1) < now - run.finished_at < timedelta(days=14)
        and run.next_xids.get(key, facts.next_xid) < facts.next_xid
    ]
    days_left = float("inf")
    if samples:
        used = facts.next_xid - samples[-1].next_xids[key]
        per_day = used / ((now - samples[-1].finished_at) / timedelta(days=1))
        days_left = (XID_LIMIT - facts.xid_age) / per_day
        message += f", {days_left:,.0f} days left at {per_day:,.0f} a day"
    remedy = (
        "end old transactions and unused replication slots, then VACUUM (FREEZE) its oldest tables"
    )
    if facts.xid_age > 1_500_000_000 or days_left < 7:
        return critical(message, remedy)
    if facts.xid_age > 1_000_000_000 or days_left < 30:
        return warning(message, remedy)
    return Finding(Level.OK, message)
