#!/bin/bash
# Write random passwords, once, and a libpq service file that uses them.
set -euo pipefail
cd "$PASSWORDS"
for role in postgres archiver; do
    [ -s "$role" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$role"
done

service() { printf '[%s]\n%s\ndbname=%s\nuser=%s\npassword=%s\n' "$@" "$(cat "$4")"; }
primary=${PRIMARY_ADDRESS:-host=primary} archive=${ARCHIVE_ADDRESS:-host=archive}
{
    service primary "$primary" metrics archiver
    service primary_admin "$primary" metrics postgres
    service archive "$archive" archive archiver
    service archive_admin "$archive" archive postgres
} >pg_service.new
mv pg_service.new pg_service.conf # in one step, since archiver may be reading it
