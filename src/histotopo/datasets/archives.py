"""Unpacking a zip or tar file. Only plain files are written, and only inside the target folder."""

import gzip
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from histotopo.datasets.file_list import MAX_FILES
from histotopo.errors import InputError
from histotopo.progress import Progress, Step, silent

MAX_UNPACKED_BYTES = 20 * 2**30
_MOST_GROWTH = 200  # images hardly compress, so a large archive that grows this much holds something else


def unzip(archive: Path | IO[bytes], target: Path, progress: Progress = silent) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [each for each in opened.infolist() if not each.is_dir()]
            size = sum(each.file_size for each in members)
            packed = sum(each.compress_size for each in members)
            if len(members) > MAX_FILES or size > min(MAX_UNPACKED_BYTES, max(2**30, _MOST_GROWTH * packed)):
                raise InputError(
                    f"This zip unpacks to {size / 2**30:,.1f} GB in {len(members):,} files. The limit is "
                    f"{MAX_UNPACKED_BYTES // 2**30} GB, and {_MOST_GROWTH} times its own size. Unpack it "
                    "yourself, and add the folder."
                )
            places = [inside(target, _name(each)) for each in members]
            for done, (member, place) in enumerate(zip(members, places, strict=True), 1):
                with opened.open(member) as source:
                    write_new(source, place)
                progress(Step("Unpacking", done, len(members)))
    # A password, or an odd method, raises RuntimeError.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"The zip cannot be unpacked: {error}.") from error


def untar(archive: Path, target: Path, progress: Progress = silent) -> None:
    try:
        with (
            archive.open("rb") as file,
            gzip.open(file) as plain,
            tarfile.open(fileobj=plain, mode="r|") as opened,
        ):
            for member in _files(opened):
                if source := opened.extractfile(member):
                    write_new(source, inside(target, member.name))
                progress(Step("Unpacking, in MB", file.tell() // 10**6, archive.stat().st_size // 10**6))
            plain.read(2**20)  # gzip checks what it has read only at its end
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"The archive cannot be unpacked: {error}.") from error


def inside(target: Path, name: str) -> Path:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts or not path.parts:
        raise InputError(f"{name} points outside its own folder, so nothing was unpacked.")
    return target.joinpath(*path.parts)


def write_new(source: IO[bytes], place: Path) -> None:
    if place.exists():
        raise InputError(f"Two files are called {place.name}. Rename one, or put them in folders of a zip.")
    place.parent.mkdir(parents=True, exist_ok=True)
    with place.open("wb") as file:
        shutil.copyfileobj(source, file)


def _files(opened: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    size = 0
    for member in filter(tarfile.TarInfo.isfile, opened):
        if (size := size + member.size) > MAX_UNPACKED_BYTES:
            raise InputError(f"The archive unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GB.")
        yield member


def _name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without setting the flag that says so."""
    if member.flag_bits & 0x800:
        return member.filename
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename
