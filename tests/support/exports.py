"""Looking at exported trees as a data team would, and an S3 server to export to."""

import json
import os
import secrets
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import duckdb
from pyarrow import fs

from archiver.sandbox import programs
from tests.support.site import eventually


def duck(place, query, table="public.history"):
    """The answer to a query, in which {} is the tree of a table."""
    tree = f"read_parquet('{place}/{table}/**/*.parquet', hive_partitioning = true)"
    offline = {"autoinstall_known_extensions": False, "threads": 1}
    with duckdb.connect(config=offline) as connection:
        return connection.execute(query.replace("{}", tree)).fetchall()


def count(place, where="true"):
    return duck(place, f"SELECT count(*) FROM {{}} WHERE {where}")[0][0]


def folder(place, period="2018-01"):
    return place / "public.history" / f"period={period}"


def manifest(place, period="2018-01"):
    return json.loads((folder(place, period) / "_manifest.json").read_text())


def files(place):
    """Every file under a place, with what would show that it has been written again."""
    found = (path for path in place.rglob("*") if path.is_file())
    return {str(p.relative_to(place)): (p.stat().st_ino, p.stat().st_mtime_ns) for p in found}


@contextmanager
def minio(data, monkeypatch):
    """MinIO on loopback, with the bucket `lake`. The AWS variables lead there and nowhere else."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    user, password = f"key{secrets.token_hex(8)}", secrets.token_hex(16)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": user,
        "AWS_SECRET_ACCESS_KEY": password,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    (data / "drive").mkdir(parents=True)
    settings = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password, "HOME": str(data)}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    program = programs.install("minio-server") / "minio"

    def is_ready():
        with suppress(OSError):
            build_opener(ProxyHandler({})).open(f"http://{address}/minio/health/cluster").close()
            return True
        return False

    with subprocess.Popen(
        [program, "server", "--quiet", "--address", address, data / "drive"],
        env=settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            eventually(is_ready)
            client = fs.S3FileSystem(
                access_key=user,
                secret_key=password,
                region="us-east-1",
                endpoint_override=f"http://{address}",
                allow_bucket_creation=True,
            )
            client.create_dir("lake")
            yield client
        finally:
            server.kill()
