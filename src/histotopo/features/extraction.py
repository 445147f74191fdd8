"""Read a dataset's images and put their level counts in the cache. What is there is not computed again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import pandas as pd

from histotopo.datasets.dataset import Dataset
from histotopo.datasets.listing import EXPECTED, Skipped
from histotopo.errors import InputError
from histotopo.features import entries
from histotopo.features.entries import FileRecord
from histotopo.images.limits import CANNOT_OPEN
from histotopo.progress import Progress, Step, silent, threaded
from histotopo.topology.recipe import Filtration, Recipe
from histotopo.workspace.cache import Cache, pack

_BATCH = 16


class NotExtracted(InputError):
    def __init__(self) -> None:
        super().__init__(
            "Some images have not been extracted, or have changed since. Extract them and try again."
        )


@dataclass
class _Task:
    row: int
    path: str
    stamp: str
    record: FileRecord | None
    computed: list[tuple[str, bytes]] = field(default_factory=list)


def filtrations_of(recipes: Iterable[Recipe]) -> list[Filtration]:
    return list(dict.fromkeys(chain.from_iterable(recipe.filtrations for recipe in recipes)))


def extract(dataset: Dataset, recipes: Iterable[Recipe] = (), progress: Progress = silent) -> Dataset:
    """Cache what the recipes need, and return the dataset with unreadable files moved to `skipped`.

    With no recipe it only checks the files. Work is stored batch by batch, so a second call resumes.
    """
    filtrations = filtrations_of(recipes)
    stage = "Extracting topology" if filtrations else "Checking images"
    with Cache() as cache:
        records = _records(dataset, cache)
        files = zip(dataset.table["path"].tolist(), dataset.table["stamp"].tolist(), records, strict=True)
        tasks = [
            _Task(row, path, stamp, record)
            for row, (path, stamp, record) in enumerate(files)
            if record is None or (not record.problem and _missing(record.digest, filtrations, cache))
        ]
        done = len(dataset) - len(tasks)
        if tasks:
            progress(Step(stage, done, len(dataset)))
        batches = (tasks[start : start + _BATCH] for start in range(0, len(tasks), _BATCH))
        for batch in threaded(lambda batch: [_read(task, filtrations, cache) for task in batch], batches):
            cache.put(entry for task in batch for entry in task.computed)
            for task in batch:
                records[task.row] = task.record
                task.computed.clear()
            done += len(batch)
            progress(Step(stage, done, len(dataset)))
    return _with_records(dataset, records)


def as_read(dataset: Dataset) -> Dataset:
    """What `extract` returned, if no file is new or changed since. It opens no image."""
    with Cache() as cache:
        return _with_records(dataset, _records(dataset, cache))


def _records(dataset: Dataset, cache: Cache) -> list[FileRecord | None]:
    paths = dataset.table["path"].tolist()
    records = map(
        entries.decode_record, cache.get_many(map(entries.file_key, paths)), dataset.table["stamp"].tolist()
    )
    # A file that could not be opened is tried again once it can be: its disk may be back.
    return [
        None if record and record.problem.startswith(CANNOT_OPEN) and _opens(path) else record
        for path, record in zip(paths, records, strict=True)
    ]


def _opens(path: str) -> bool:
    try:
        Path(path).read_bytes()
    except OSError:
        return False
    return True


def _missing(digest: str, filtrations: Sequence[Filtration], cache: Cache) -> list[Filtration]:
    return [each for each in filtrations if cache.get(entries.counts_key(digest, each.key)) is None]


def _read(task: _Task, filtrations: Sequence[Filtration], cache: Cache) -> _Task:
    """Read one file once; hash and decode those same bytes."""
    from histotopo.images.decode import UnreadableImage, decode, read_bytes

    try:
        data = read_bytes(task.path)
        pixels = decode(data)
    except UnreadableImage as error:
        task.record = FileRecord(task.stamp, problem=str(error))
    else:
        digest = entries.content_digest(data)
        task.record = FileRecord(task.stamp, digest, pixels.shape[1], pixels.shape[0])
        if missing := _missing(digest, filtrations, cache):
            from histotopo.topology.counts import image_counts

            for filtration, counts in zip(missing, image_counts(pixels, missing), strict=True):
                task.computed.append(
                    (entries.counts_key(digest, filtration.key), pack(entries.encode_counts(counts)))
                )
    task.computed.append((entries.file_key(task.path), pack(task.record.encode())))
    return task


def _with_records(dataset: Dataset, records: Sequence[FileRecord | None]) -> Dataset:
    if None in records:
        raise NotExtracted
    found = pd.DataFrame(records, columns=list(FileRecord._fields))
    bad = found["problem"] != ""
    unreadable = list(map(Skipped, dataset.table["name"][bad], found["problem"][bad]))
    if bad.all():
        raise InputError(f"None of the images could be read ({': '.join(unreadable[0])}). {EXPECTED}")
    table = dataset.table.assign(digest=found["digest"], width=found["width"], height=found["height"])
    return replace(
        dataset,
        table=table[~bad].reset_index(drop=True),
        skipped=tuple(sorted([*dataset.skipped, *unreadable])),
    )
