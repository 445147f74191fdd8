"""List a folder's files without opening them."""

import os
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from histotopo.errors import InputError
from histotopo.files import stamp
from histotopo.images.limits import CANNOT_OPEN, SUFFIXES

MAX_FILES = 2_000_000
EXPECTED = (
    "Expected a folder of PNG, JPEG, TIFF, BMP, WebP or GIF images, "
    "usually one subfolder per class; or of whole slides."
)
NOT_AN_IMAGE = "not an image file"
_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


class Skipped(NamedTuple):
    name: str  # relative to the dataset's folder
    reason: str


@dataclass
class FileList:
    names: list[str] = field(default_factory=list)  # relative, with forward slashes, sorted
    stamps: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def list_images(root: Path, suffixes: tuple[str, ...] = SUFFIXES) -> FileList:
    if not root.is_dir():
        problem = "is a file, not a folder" if root.exists() else "does not exist"
        raise InputError(f"{root} {problem}. {EXPECTED}")
    images: list[tuple[str, str]] = []
    skipped: list[Skipped] = []
    # Each folder carries the real paths of those above it, so that a link to one of them ends there.
    folders: deque[tuple[str, tuple[str, ...]]] = deque([("", ())])
    while folders:
        prefix, above = folders.popleft()
        real = os.path.realpath(root / prefix)
        if any(Path(each).is_relative_to(real) for each in above):
            continue
        try:
            entries = list(os.scandir(root / prefix))
        except OSError as error:
            skipped.append(Skipped(prefix or ".", f"{CANNOT_OPEN} ({error.strerror})"))
            continue
        for entry in entries:
            name, lower = prefix + entry.name, entry.name.lower()
            if lower.startswith(".") or lower in _SYSTEM_FILES:
                continue
            try:
                name.encode()
                if entry.is_dir():
                    folders.append((f"{name}/", (*above, real)))
                elif not lower.endswith(suffixes):
                    skipped.append(Skipped(name, NOT_AN_IMAGE))
                elif entry.is_file():
                    images.append((name, stamp(entry.stat())))
                else:
                    skipped.append(Skipped(name, "a broken link, or not a regular file"))
            except UnicodeEncodeError:
                skipped.append(
                    Skipped(name.encode(errors="replace").decode(), "its name is not UTF-8; rename it")
                )
            except OSError as error:
                skipped.append(Skipped(name, f"{CANNOT_OPEN} ({error.strerror})"))
        if len(images) + len(skipped) > MAX_FILES:
            raise InputError(f"{root} holds more than {MAX_FILES:,} files. Choose a folder further down.")
    if not images:
        found = f" Its first file, {min(skipped).name}: {min(skipped).reason}." if skipped else ""
        raise InputError(f"No images in {root}.{found} {EXPECTED}")
    images.sort()
    return FileList([name for name, _ in images], [each for _, each in images], sorted(skipped))
