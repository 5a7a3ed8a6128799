#!/bin/bash
# Make an empty device a compressing btrfs volume, for an archive or a tablespace, and mount it.
#   prepare-volume.sh DEVICE MOUNT_POINT [OWNER]
set -euo pipefail
options=noatime,compress-force=zstd:3

refuse() { printf 'error: %s\n  Nothing was changed.\n  hint: %s\n' "$1" "$2" >&2; exit 1; }

[ $# -ge 2 ] || { echo "usage: $0 DEVICE MOUNT_POINT [OWNER]" >&2; exit 2; }
device=$1 mount_point=$2 owner=${3:-postgres}

[ -b "$device" ] || refuse "$device is not a block device" "lsblk lists them"
id "$owner" >/dev/null 2>&1 || refuse "there is no user $owner" "install PostgreSQL first"
[ -z "$(ls -A "$mount_point" 2>/dev/null)" ] || refuse "$mount_point is not empty" "choose another"
signatures=$(wipefs --noheadings --output TYPE "$device")
[ -z "$signatures" ] ||
    refuse "$device holds data (${signatures//$'\n'/, })" "check that it is the right device"
cmp --silent --bytes=$((16 << 20)) "$device" /dev/zero ||
    refuse "$device holds data of an unknown kind" "if it is the right device, zero its first 16 MiB"

mkfs.btrfs --quiet --label archive "$device"
mkdir -p "$mount_point"
mount -o "$options" "$device" "$mount_point"
# A subvolume, so that the data can be snapshotted.
btrfs --quiet subvolume create "$mount_point/data"
chown "$owner:" "$mount_point/data"
chmod 700 "$mount_point/data"

cat >&2 <<END
Mounted. For an archive, put PostgreSQL's data in $mount_point/data.
For a tablespace, first do the same on each standby's host, and then, on the primary:
  CREATE TABLESPACE compressed LOCATION '${mount_point//\'/\'\'}/data';
Add this line to /etc/fstab:
END
echo "UUID=$(blkid --probe -s UUID -o value "$device") ${mount_point// /\\040} btrfs $options 0 0"
