#!/bin/bash
# `nightly HH:MM` sets the servers up and runs archiver, now and at that time each day.
# `healthy` is the container's health check. Anything else is an archiver command.
set -euo pipefail
# It exists once the first run is over, and its time is that of the last good health check.
started=${TMPDIR:-/tmp}/archiver-started

# When HH:MM next comes, in seconds since 1970.
next() {
    local now at
    now=$(date +%s)
    at=$(date -d "$1" +%s) || return
    echo $((now + (at - now + 86399) % 86400 + 1))
}

nightly() {
    rm -f "$started"
    due=$(next "$1")
    # The archive may still be starting. If it stays away, partitions must be made all the same.
    for _ in {1..60}; do
        archiver init --primary-admin service=primary_admin --archive-admin service=archive_admin && break
        sleep 2
    done
    while true; do
        archiver run --max-duration '4 hours' || true
        touch -d '1 hour ago' "$started"
        left=$((due - $(date +%s)))
        sleep $((left > 0 ? left : 0))
        due=$(next "$1")
    done
}

# Docker asks every few seconds, so that `up --wait` ends soon. The servers are asked every 5 minutes.
healthy() {
    [ -e "$started" ]
    if [ -z "$(find "$started" -mmin -5)" ]; then
        archiver status --format=json >/dev/null
        touch "$started"
    fi
}

case ${1:-} in
    nightly) nightly "$2" ;;
    healthy) healthy ;;
    *) exec archiver "$@" ;;
esac
