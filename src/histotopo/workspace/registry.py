"""The datasets that the dashboard knows. An entry points at a folder; the images stay where they are."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path

from histotopo.datasets.decisions import Decision
from histotopo.datasets.opening import open_source
from histotopo.datasets.selection import Selection, Source
from histotopo.errors import InputError
from histotopo.files import atomically, read_json, write_json
from histotopo.progress import Progress, silent
from histotopo.storage.home import workspace_folder, writing

FORMAT = 2
DEMO_ID = "demo"
MAX_NAME = 80


@dataclass(frozen=True)
class Entry:
    id: str  # in links; a rename leaves it alone
    name: str
    source: Source
    earlier: tuple[str, ...] = ()  # where its folder used to be, and so where its older runs point
    decisions: tuple[Decision, ...] = ()

    @property
    def selection(self) -> Selection:
        return Selection(self.source, decisions=self.decisions)

    def moved(self, source: Source) -> "Entry":
        earlier = tuple(sorted({*self.earlier, self.source.path} - {source.path}))
        return replace(self, source=source, earlier=earlier)

    def owns(self, source: Source) -> bool:
        return source.path in (self.source.path, *self.earlier)


def list_entries() -> list[Entry]:
    """The user's datasets by name. An entry that cannot be read is left out, and left alone."""
    entries = (_read(path) for path in _folder().glob("[!.]*.json") if path.stem != DEMO_ID)
    return sorted(filter(None, entries), key=lambda entry: entry.name.casefold())


def all_entries() -> list[Entry]:
    return [*list_entries(), demo_entry()]


def _read(path: Path) -> Entry | None:
    try:
        stored = read_json(path)
        decisions = tuple(Decision(**each) for each in stored.get("decisions", ()))
        entry = Entry(
            path.stem, stored["name"], Source(**stored["source"]), tuple(stored["earlier"]), decisions
        )
        return entry if stored["format"] <= FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def add_entry(source: Source, name: str | None = None, progress: Progress = silent) -> Entry:
    """List a folder, if it opens. One that is listed already keeps its name, and whatever `source` leaves
    unsaid."""
    with writing("datasets"):
        entries = all_entries()
        if entry := next((each for each in entries if each.source.path == source.path), None):
            open_source(source := entry.source.updated(source), progress)
            return entry if entry.id == DEMO_ID else _save(replace(entry, source=source))
        open_source(source, progress)
        wanted = (name or "").strip() or Path(source.path).name[: MAX_NAME - 5] or "dataset"
        slug = re.sub(r"[^a-z0-9]+", "-", wanted.lower()).strip("-") or "dataset"
        ids = {DEMO_ID, *(path.stem for path in _folder().glob("*.json"))}
        names = {entry.name for entry in entries}
        return _save(Entry(_unused(slug, "-", ids), _unused(wanted, " ", names), source))


def entry_for(source: Source) -> Entry:
    """A folder's entry or, if it has none, a stand-in that is not stored."""
    listed = (entry for entry in all_entries() if entry.source.path == source.path)
    return next(listed, Entry("", Path(source.path).name, source))


def entry_named(name: str) -> Entry | None:
    """By its name, in any letter case, or by its id."""
    entries = all_entries()
    found = [each for each in entries if each.name == name] or [
        each for each in entries if name.strip().casefold() in (each.name.casefold(), each.id)
    ]
    return found[0] if len(found) == 1 else None


def change_entry(id: str, change: Callable[[Entry], Entry]) -> Entry:
    """The change is made to the entry as it is now, so that what another tab has done to it is kept."""
    with writing("datasets"):
        if (entry := next((each for each in all_entries() if each.id == id), None)) is None:
            raise InputError("This dataset is no longer listed.")
        return _save(change(entry))


def _save(entry: Entry) -> Entry:
    entry = replace(entry, name=entry.name.strip())
    if not 0 < len(entry.name) <= MAX_NAME:
        raise InputError(f"A dataset's name needs 1 to {MAX_NAME} characters.")
    for other in list_entries():
        if other.id != entry.id and other.name == entry.name:
            raise InputError(f"Another dataset is already called {entry.name}.")
        if other.id != entry.id and other.source.path == entry.source.path:
            raise InputError(f"That folder is already listed, as {other.name}.")
    stored = {name: value for name, value in asdict(entry).items() if name != "id"}
    write_json(_folder() / f"{entry.id}.json", {"format": FORMAT, **stored})
    return entry


def remove_entry(entry: Entry) -> None:
    """Forget a dataset. Its images are not touched."""
    with writing("datasets"):
        (_folder() / f"{entry.id}.json").unlink(missing_ok=True)


def demo_entry() -> Entry:
    stored = _read(_folder() / f"{DEMO_ID}.json")
    source = Source(str(workspace_folder() / "demo-2"))
    return Entry(DEMO_ID, "Synthetic demo", source, decisions=stored.decisions if stored else ())


def ensure_demo() -> None:
    target = Path(demo_entry().source.path)
    with writing("demo"):
        if not target.exists():
            from histotopo.datasets.demo import write_demo

            with atomically(target) as draft:
                write_demo(draft)
            if (earlier := target.with_name("demo")).is_dir():  # 0.1.0's, which its runs were trained on
                with suppress(InputError):
                    add_entry(Source(str(earlier)), "Earlier demo")


def _folder() -> Path:
    return workspace_folder("datasets")


def _unused(wanted: str, separator: str, taken: set[str]) -> str:
    candidates = (f"{wanted}{separator}{number}" if number > 1 else wanted for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)
