"""The datasets that the dashboard knows. An entry points at a folder; the images stay where they are."""

import re
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from histotopo.datasets.dataset import Dataset, folder_path, open_dataset
from histotopo.datasets.levels import parse_roles
from histotopo.errors import InputError
from histotopo.files import atomically, read_json, write_json
from histotopo.workspace.home import workspace_folder

FORMAT = 1
DEMO_ID = "demo"
MAX_NAME = 80
_PATHS = ("path", "labels", "folds")


@dataclass(frozen=True)
class Source:
    """Where a dataset is and how to read it: all that is needed to open it again."""

    path: str
    levels: str | None = None
    labels: str | None = None  # the path of a label table
    columns: str | None = None
    pattern: str | None = None
    folds: str | None = None  # the path of BreaKHis's official fold files

    def __post_init__(self) -> None:
        for name in _PATHS:
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(folder_path(path)))
        if self.levels is not None:
            object.__setattr__(self, "levels", "/".join(parse_roles(self.levels)))

    def open(self) -> Dataset:
        return open_dataset(**asdict(self))

    @property
    def paths(self) -> list[str]:
        return [path for name in _PATHS if (path := getattr(self, name))]


@dataclass(frozen=True)
class Selection:
    """The part of a dataset that is being worked on."""

    source: Source
    magnification: str | None = None
    task: str | None = None
    where: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(
            Source(**stored["source"]), stored["magnification"], stored["task"], tuple(stored["where"])
        )

    def open(self) -> Dataset:
        return self.of(self.source.open())

    def of(self, whole: Dataset) -> Dataset:
        return whole.select(self.magnification, self.task, self.where)


@dataclass(frozen=True)
class Entry:
    id: str  # in links; a rename leaves it alone
    name: str
    source: Source
    earlier: tuple[str, ...] = ()  # where its folder used to be, and so where its older runs point

    def moved(self, source: Source) -> "Entry":
        earlier = tuple(sorted({*self.earlier, self.source.path} - {source.path}))
        return replace(self, source=source, earlier=earlier)

    def owns(self, source: Source) -> bool:
        return source.path in (self.source.path, *self.earlier)


def list_entries() -> list[Entry]:
    """The user's datasets by name. An entry that cannot be read is left out, and left alone."""
    entries = []
    for path in _folder().glob("[!.]*.json"):
        try:
            stored = read_json(path)
            if stored["format"] == FORMAT:
                entries.append(
                    Entry(path.stem, stored["name"], Source(**stored["source"]), tuple(stored["earlier"]))
                )
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return sorted(entries, key=lambda entry: entry.name.casefold())


def add_entry(source: Source, name: str | None = None) -> Entry:
    """Add a folder. One that is there already keeps its id, and its name unless another is given."""
    if source.path == demo_entry().source.path:
        return demo_entry()
    with FileLock(_folder() / ".lock"):
        entries = list_entries()
        for entry in entries:
            if entry.source.path == source.path:
                return save_entry(replace(entry, source=source, name=name or entry.name))
        wanted = (name or "").strip() or Path(source.path).name[: MAX_NAME - 5] or "dataset"
        slug = re.sub(r"[^a-z0-9]+", "-", wanted.lower()).strip("-") or "dataset"
        ids = {DEMO_ID, *(path.stem for path in _folder().glob("*.json"))}
        names = {entry.name for entry in entries}
        return save_entry(Entry(_unused(slug, "-", ids), _unused(wanted, " ", names), source))


def ensure_entry(source: Source) -> Entry:
    """Add a folder if it opens. One that is there already keeps whatever `source` leaves unsaid."""
    for entry in list_entries():
        if entry.source.path == source.path:
            source = replace(entry.source, **{name: value for name, value in asdict(source).items() if value})
    source.open()
    return add_entry(source)


def entry_for(source: Source) -> Entry:
    """A folder's entry or, if it has none, a stand-in that is not stored."""
    known = (entry for entry in [*list_entries(), demo_entry()] if entry.source.path == source.path)
    return next(known, Entry("", Path(source.path).name, source))


def save_entry(entry: Entry) -> Entry:
    entry = replace(entry, name=entry.name.strip())
    if not 0 < len(entry.name) <= MAX_NAME:
        raise InputError(f"A dataset's name needs 1 to {MAX_NAME} characters.")
    if any(other.name == entry.name and other.id != entry.id for other in list_entries()):
        raise InputError(f"Another dataset is already called {entry.name}.")
    write_json(
        _folder() / f"{entry.id}.json",
        {"format": FORMAT, "name": entry.name, "source": asdict(entry.source), "earlier": entry.earlier},
    )
    return entry


def remove_entry(entry: Entry) -> None:
    """Forget a dataset. Its images are not touched."""
    (_folder() / f"{entry.id}.json").unlink(missing_ok=True)


def demo_entry() -> Entry:
    return Entry(DEMO_ID, "Synthetic demo", Source(str(workspace_folder() / "demo")))


def ensure_demo() -> None:
    target = Path(demo_entry().source.path)
    with FileLock(workspace_folder() / ".demo.lock"):
        if not target.exists():
            from histotopo.datasets.demo import write_demo

            with atomically(target) as draft:
                write_demo(draft)


def _folder() -> Path:
    return workspace_folder("datasets")


def _unused(wanted: str, separator: str, taken: set[str]) -> str:
    candidates = (f"{wanted}{separator}{number}" if number > 1 else wanted for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)
