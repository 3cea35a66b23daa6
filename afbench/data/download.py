"""Fetching a file once, from the first mirror that has it, and unpacking it safely."""

import os
import shutil
import sys
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock

from afbench.errors import InputError, cause


class MissingData(InputError):
    """The data set is not in the data folder."""


@dataclass(frozen=True)
class Remote:
    name: str
    mirrors: Sequence[str]  # addresses of the folder that holds it
    checksum: str  # "algorithm:hex"


def fetch(remote: Remote, folder: Path) -> Path:
    """The file in this folder, downloaded unless a sound copy is there."""
    import pooch

    path = folder / remote.name
    by_hand = f"Get {remote.mirrors[0]}/{remote.name} and put it in {folder}."
    algorithm, _, expected = remote.checksum.partition(":")
    with _lock(path):
        if path.exists():
            if pooch.file_hash(str(path), algorithm) == expected:
                return path
            raise InputError(f"{path} has the wrong checksum. Delete it to download it again, or: {by_hand}")
        if os.environ.get("AFBENCH_OFFLINE"):
            raise MissingData(f"{remote.name} is missing, and AFBENCH_OFFLINE is set. {by_hand}")
        pooch.get_logger().setLevel("WARNING")
        failures = []
        for mirror in remote.mirrors:
            print(f"Downloading {mirror}/{remote.name}", file=sys.stderr)
            try:
                pooch.retrieve(f"{mirror}/{remote.name}", remote.checksum, remote.name, folder, progressbar=True)
            except (OSError, ValueError) as error:  # requests' errors are OSErrors; a wrong checksum is a ValueError
                failures.append(f"\n  {mirror}: {cause(error)[:200]}")
            else:
                return path
    raise MissingData(f"could not download {remote.name}:{''.join(failures)}\n{by_hand}")


def fetch_folder(remote: Remote, folder: Path, inside: str, target: Path) -> None:
    """Make the archive's folder `inside` appear at `target`, whole or not at all."""
    if target.is_dir():
        return
    archive = fetch(remote, folder)
    with _lock(folder / f"{remote.name}.unpack"):
        if target.is_dir():
            return
        scratch = folder / f".{remote.name}.partial"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            with tarfile.open(archive) as tar:
                tar.extractall(scratch, filter=_safe_member)
            target.parent.mkdir(parents=True, exist_ok=True)
            (scratch / inside).rename(target)
        except tarfile.TarError as error:
            raise InputError(f"{archive} was refused: {error}") from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _safe_member(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    return None if PurePosixPath(member.name).name.startswith("._") else tarfile.data_filter(member, folder)


def _lock(path: Path) -> FileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))
