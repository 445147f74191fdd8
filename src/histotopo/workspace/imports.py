"""Images that are brought onto this computer: downloads and uploads. A folder appears whole or not at all."""

import hashlib
import re
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from histotopo.datasets.archives import inside, untar, unzip, write_new
from histotopo.datasets.listing import list_images
from histotopo.datasets.public import PUBLIC, UBC_OCEAN, Public
from histotopo.errors import InputError, require_choice
from histotopo.files import atomically
from histotopo.progress import Progress, Step, silent
from histotopo.workspace.home import workspace_folder


def public_dataset(name: str, mirror: str | None = None) -> Public:
    name = re.sub(r"[^a-z]", "", name.lower())
    if name.startswith("ubc"):
        raise InputError(UBC_OCEAN)
    require_choice("dataset", name, PUBLIC)
    return replace(PUBLIC[name], url=mirror or PUBLIC[name].url)


def download(public: Public, parent: Path | None = None, progress: Progress = silent) -> Path:
    """Returns the dataset's folder, in `parent` or the workspace. One that is there is not fetched again."""
    import pooch

    parent = (parent or workspace_folder("images")).absolute()
    target = parent / public.title.replace(" ", "-")
    if target.exists():
        return target
    parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("ERROR")
    with tempfile.TemporaryDirectory(prefix=".download-", dir=parent) as scratch, atomically(target) as draft:
        fetch = pooch.HTTPDownloader(progressbar=_Bar(progress), chunk_size=2**20, timeout=60)
        try:
            archive = Path(pooch.retrieve(public.url, public.sha256, "archive", scratch, downloader=fetch))
        except OSError as error:  # requests' errors are these too
            if error.strerror:
                raise
            raise InputError(
                f"{public.url} could not be fetched ({type(error).__name__}). Check the connection and the "
                "address."
            ) from error
        except ValueError as error:
            raise InputError(
                f"What came from {public.url} does not have {public.title}'s checksum, and was deleted."
            ) from error
        (unzip if public.url.lower().partition("?")[0].endswith(".zip") else untar)(archive, draft, progress)
        list_images(draft)
    return target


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
