"""Fetching a file once, from the first mirror that has it, and unpacking it safely."""

import os
import shutil
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

lazy import pooch

from afbench.data.locks import locked
from afbench.errors import InputError, cause, say
from afbench.folders import atomically, remove_partials

TRIES = 3  # of each mirror
STALL_SECONDS = 30


class MissingData(InputError):
    """The data set is not in the data folder."""


@dataclass(frozen=True)
class Remote:
    name: str
    mirrors: Sequence[str]  # addresses of the folder that holds it
    checksum: str  # "algorithm:hex"


def fetch(remote: Remote, folder: Path) -> Path:
    """The file in this folder, downloaded unless a sound copy is there."""
    path = folder / remote.name
    by_hand = f"Get {remote.mirrors[0]}/{remote.name} and put it in {folder}."
    with locked(folder / f".{remote.name}.lock"):
        if path.exists():
            if _is_sound(str(path), remote):
                return path
            raise InputError(f"{path} has the wrong checksum. Delete it to download it again, or: {by_hand}")
        if os.environ.get("AFBENCH_OFFLINE"):
            raise MissingData(f"{remote.name} is missing, and AFBENCH_OFFLINE is set. {by_hand}")
        remove_partials(path)
        failures = {}
        for mirror in [*remote.mirrors] * TRIES:
            try:
                _download(remote, mirror, path)
            except (OSError, ValueError) as error:  # requests' errors are OSErrors
                failures[mirror] = f"\n  {mirror}: {cause(error)[:200]}"
            else:
                return path
    raise MissingData(f"could not download {remote.name}:{''.join(failures.values())}\n{by_hand}")


def _download(remote: Remote, mirror: str, path: Path) -> None:
    say(f"Downloading {mirror}/{remote.name}")
    with atomically(path) as file:
        pooch.HTTPDownloader(progressbar=True, timeout=STALL_SECONDS)(f"{mirror}/{remote.name}", file, None)
        file.flush()
        if not _is_sound(file.name, remote):
            raise ValueError("it has the wrong checksum")


def _is_sound(path: str, remote: Remote) -> bool:
    algorithm, _, expected = remote.checksum.partition(":")
    return bool(pooch.file_hash(path, algorithm) == expected)


def fetch_folder(remote: Remote, folder: Path, inside: str, target: Path) -> None:
    """Make the archive's folder `inside` appear at `target`, whole or not at all."""
    if target.is_dir():
        return
    archive = fetch(remote, folder)
    with locked(folder / f".{remote.name}.unpack.lock"):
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
    if PurePosixPath(member.name).name.startswith("._"):
        return None
    return tarfile.data_filter(member, folder).replace(mode=None)  # type: ignore[arg-type]  # the umask decides
