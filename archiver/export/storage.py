"""The files under a PLACE, in a folder or on S3. Paths here are relative to it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from archiver.errors import ArchiverError

_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_S3_HINT = (
    "check the bucket, and AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and, unless it is"
    " Amazon's, AWS_ENDPOINT_URL"
)
_FOLDER_HINT = "check that it is a folder that this user can read and write, with room in it"


class Storage:
    """Every method raises ArchiverError. `place` is as `config.parse_place` returns it."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.is_s3 = place.startswith("s3://")
        self._root = place.removeprefix("s3://")
        with self._translating("open"):
            self._files = _s3() if self.is_s3 else fs.LocalFileSystem()

    def shown(self, path: str) -> str:
        return f"{self.place}/{path}".rstrip("/")

    def folders(self, path: str) -> list[str]:
        return sorted(e.base_name for e in self._entries(path) if e.type == fs.FileType.Directory)

    def sizes(self, path: str) -> dict[str, int]:
        """The files in a folder, by name. One that does not exist has none."""
        return {entry.base_name: entry.size for entry in self._entries(path) if entry.is_file}

    def require_writable(self) -> None:
        """Raise if that can be told without writing."""
        with self._translating("write to"):
            if self.is_s3:
                bucket = self._root.partition("/")[0]
                if self._files.get_file_info(bucket).type == fs.FileType.NotFound:
                    raise OSError("there is no such bucket")
                return
            nearest = next(p for p in (Path(self._root), *Path(self._root).parents) if p.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
                raise OSError(f"{nearest} is no folder that we may write in")

    @contextmanager
    def reading(self, path: str) -> Iterator[Any]:
        with self._translating("read", path), self._files.open_input_file(self._at(path)) as file:
            yield file

    def read(self, path: str) -> bytes:
        with self.reading(path) as file:
            return bytes(file.read())

    def sha256(self, path: str) -> str:
        found = hashlib.sha256()
        with self.reading(path) as file:
            while block := file.read(8 << 20):
                found.update(block)
        return found.hexdigest()

    @contextmanager
    def writing(self, path: str) -> Iterator[Any]:
        """A new file, which is durable once the block has ended."""
        with self._translating("write", path):
            self._make_folders(path)
            with self._files.open_output_stream(self._at(path), compression=None) as file:
                yield file
            self._sync(path)

    def rename(self, old: str, new: str) -> None:
        """`new` is replaced at once. On S3, a crash can leave `old` beside it."""
        with self._translating("rename", old):
            self._files.move(self._at(old), self._at(new))
            self._sync(new)

    def delete(self, path: str) -> None:
        with self._translating("delete", path):
            self._files.delete_file(self._at(path))
            self._sync(path.rpartition("/")[0])

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}".rstrip("/")

    def _entries(self, path: str) -> list[Any]:
        with self._translating("list", path):
            return list(
                self._files.get_file_info(fs.FileSelector(self._at(path), allow_not_found=True))
            )

    def _make_folders(self, path: str) -> None:
        """The rows were not for everyone to read, so the folder of their table is not either."""
        if not self.is_s3:
            Path(self._at(path.partition("/")[0])).mkdir(0o770, parents=True, exist_ok=True)
            Path(self._at(path)).parent.mkdir(exist_ok=True)

    def _sync(self, path: str) -> None:
        """Flush a file, and the folders from it up to the place."""
        for part in () if self.is_s3 else (Path(path), *Path(path).parents):
            descriptor = os.open(Path(self._root, part), os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    @contextmanager
    def _translating(self, verb: str, path: str = "") -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            reason = str(error)
            for secret in filter(None, map(os.environ.get, _SECRETS)):  # a server may quote one
                reason = reason.replace(secret, "...")
            raise ArchiverError(
                f"cannot {verb} {self.shown(path)}",
                detail=reason,
                hint=_S3_HINT if self.is_s3 else _FOLDER_HINT,
            ) from None


def _s3() -> Any:
    """The AWS library finds the credentials by itself."""
    variable = os.environ.get
    return fs.S3FileSystem(
        endpoint_override=variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
        region=variable("AWS_REGION") or variable("AWS_DEFAULT_REGION"),
        connect_timeout=5,
        request_timeout=60,
        background_writes=False,  # or a slow network would fill our memory
        allow_delayed_open=True,  # a small file is then one request, and never half an upload
    )
