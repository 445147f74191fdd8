"""Images that are brought onto this computer: downloads and uploads. A folder appears whole or not at all."""

import hashlib
import re
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from histotopo import __version__
from histotopo.datasets.archives import inside, untar, unzip, write_new
from histotopo.datasets.file_list import list_images
from histotopo.datasets.public import PUBLIC, UBC_OCEAN, Public
from histotopo.errors import InputError, require_choice
from histotopo.files import atomically, discard
from histotopo.progress import Progress, Step, silent
from histotopo.storage.home import workspace_folder, writing
from histotopo.workspace.registry import Entry, list_entries


def public_dataset(name: str, mirror: str | None = None) -> Public:
    name = re.sub(r"[^a-z]", "", name.lower())
    if name.startswith("ubc"):
        raise InputError(UBC_OCEAN)
    require_choice("dataset", name, PUBLIC)
    return replace(PUBLIC[name], url=mirror or PUBLIC[name].url)


def download(public: Public, parent: Path | None = None, progress: Progress = silent) -> Path:
    """Returns the dataset's folder, in `parent` or the workspace. One that is there is not fetched again."""
    parent = (parent or workspace_folder("images")).absolute()
    target = parent / public.title.replace(" ", "-")
    parent.mkdir(parents=True, exist_ok=True)
    with writing(f"download-{target.name}"):
        if not target.exists():
            _fetch(public, target, progress)
    return target


def _fetch(public: Public, target: Path, progress: Progress) -> None:
    import pooch

    # Zenodo refuses the user agent that requests sends.
    parent, headers = target.parent, {"User-Agent": f"histotopo/{__version__}"}
    pooch.get_logger().setLevel("ERROR")
    with tempfile.TemporaryDirectory(prefix=".download-", dir=parent) as scratch, atomically(target) as draft:
        fetch = pooch.HTTPDownloader(
            progressbar=_Bar(progress), chunk_size=2**20, timeout=60, headers=headers
        )
        try:
            archive = Path(pooch.retrieve(public.url, public.sha256, "archive", scratch, downloader=fetch))
        except OSError as error:  # requests' errors are these too
            if error.strerror:
                raise
            answer = getattr(error, "response", None)
            cause = type(error).__name__ if answer is None else f"HTTP {answer.status_code} {answer.reason}"
            raise InputError(
                f"{public.url} could not be fetched ({cause}). Check the connection and the address."
            ) from error
        except ValueError as error:
            raise InputError(
                f"What came from {public.url} does not have {public.title}'s checksum, and was deleted."
            ) from error
        (unzip if public.url.lower().partition("?")[0].endswith(".zip") else untar)(archive, draft, progress)
        list_images(draft)


def store_images(files: Sequence[tuple[str, IO[bytes]]]) -> Path:
    """Uploaded images and zips, each with its name, as a new folder in the workspace."""
    first = Path(files[0][0])
    title = re.sub(r"[^\w-]+", "-", first.stem)[:50] if first.suffix.lower() == ".zip" else "upload"
    target = workspace_folder("images") / f"{title}-{uuid.uuid4().hex[:6]}"
    with atomically(target) as draft:
        draft.mkdir()
        for name, file in files:
            if name.lower().endswith(".zip"):
                unzip(file, draft if len(files) == 1 else inside(draft, name[:-4]))
            else:
                write_new(file, inside(draft, name))
        try:
            list_images(draft)
        except InputError as error:
            raise InputError(str(error).replace(str(draft), "the upload")) from error
    return target


def store_table(name: str, data: bytes) -> Path:
    target = inside(workspace_folder("labels", hashlib.sha256(data).hexdigest()[:12]), Path(name).name)
    if not target.exists():
        with atomically(target) as draft:
            draft.write_bytes(data)
    return target


def is_upload(path: str | None) -> bool:
    """Whether a folder of images or a table is a copy that lies in the workspace."""
    return path is not None and any(
        workspace_folder(kind).resolve() in Path(path).parents for kind in ("images", "labels")
    )


def uploads_of(entry: Entry) -> list[Path]:
    """Its files and folders in the workspace that no other listed dataset needs."""
    others = [Path(path) for each in list_entries() if each.id != entry.id for path in each.source.paths]
    own = [Path(path) for path in entry.source.paths if is_upload(path) and Path(path).exists()]
    return [
        path
        for path in own
        if not any(each.is_relative_to(path) or path.is_relative_to(each) for each in others)
    ]


def delete_uploads(entry: Entry) -> None:
    for path in uploads_of(entry):
        if path.is_dir():
            discard(path)
        else:
            path.unlink(missing_ok=True)


@dataclass
class _Bar:
    """As much of tqdm as pooch uses."""

    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, amount: int) -> None:
        self.done += amount
        self.progress(Step("Downloading, in MB", min(self.done, self.total) // 10**6, self.total // 10**6))

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """There is nothing to tidy."""
