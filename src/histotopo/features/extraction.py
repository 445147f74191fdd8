"""Read a dataset's images and put their measures in the cache. What is there is not computed again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from histotopo import torch_process
from histotopo.cluster import spread
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.file_list import EXPECTED, Skipped
from histotopo.datasets.locations import Location, locations
from histotopo.datasets.side_inputs import SIDE
from histotopo.errors import InputError, UnreadableImage
from histotopo.features import entries
from histotopo.features.entries import FileRecord
from histotopo.features.measures import measures_of
from histotopo.features.overview import Overview
from histotopo.files import short_hash
from histotopo.images.limits import CANNOT_OPEN
from histotopo.progress import Progress, Step, silent
from histotopo.storage import snapshots
from histotopo.storage.cache import Cache, pack
from histotopo.topology.blocks import Measure, Method
from histotopo.topology.sample import MASK, Area, Sample

_LEAST_BATCH, _MOST_BATCH = 16, 96
_ROWS_AT_ONCE = 50_000
_SNAPSHOT = {"digest": "S32", "width": "i8", "height": "i8"}


class NotExtracted(InputError):
    def __init__(self) -> None:
        super().__init__(
            "Some images have not been extracted, or have changed since. Extract them and try again."
        )


@dataclass
class _Task:
    row: int
    location: Location
    stamp: str
    record: FileRecord | None
    loaded: Sample | str | None = None  # the image, or why it cannot be read
    computed: list[tuple[str, bytes]] = field(default_factory=list)


def extract(
    dataset: Dataset,
    methods: Iterable[Method] = (),
    progress: Progress = silent,
    scheduler: str | None = None,
    more: Iterable[Measure] = (),
) -> Dataset:
    """Cache what the methods need, and `more`. Returns the dataset with unreadable files moved to `skipped`.

    With no method it only checks the files. Work is stored batch by batch, so a second call resumes.
    A Dask `scheduler`'s workers read and measure; only this process uses the cache, or runs a backbone.
    """
    wanted = [Overview(), *measures_of(*methods), *more, *[Area(False)] * (MASK in dataset.side_inputs)]
    measures = {each.key: each for each in wanted if not each.batched}
    stage = "Extracting topology" if len(measures) > 1 else "Checking images"
    with Cache() as cache:
        records = _records(dataset, cache)
        files = zip(locations(dataset.table), dataset.table["stamp"].tolist(), records, strict=True)
        tasks = [
            _Task(row, location, stamp, record)
            for row, (location, stamp, record) in enumerate(files)
            if record is None
            or (not record.problem and any(_missing(record.digest, location, measures, cache)))
        ]
        done = len(dataset) - len(tasks)
        if tasks:
            progress(Step(stage, done, len(dataset)))
        size = min(_MOST_BATCH, max(_LEAST_BATCH, len(tasks) // 100))  # each batch is a transaction
        batches: Iterator[list[_Task]] = (tasks[start : start + size] for start in range(0, len(tasks), size))
        batches = batches if scheduler else _with_pixels_in_order(batches)
        work = partial(_read_all, measures=measures, cache=None if scheduler else cache)
        for batch in spread(work, batches, scheduler):
            cache.put(entry for task in batch for entry in task.computed)
            for task in batch:
                records[task.row] = task.record
                task.computed.clear()
            done += len(batch)
            progress(Step(stage, done, len(dataset)))
        dataset = _with_records(dataset, records)
        for measure in (each for each in wanted if each.batched):
            _cache_batched(dataset, measure, cache, progress)
    return dataset


def _cache_batched(dataset: Dataset, measure: Measure, cache: Cache, progress: Progress) -> None:
    """These need torch, so its process reads the images and fills the cache."""
    files = zip(dataset.table["digest"].tolist(), locations(dataset.table), strict=True)
    images, wanted = (
        dict(zip(entries.identities(dataset.table, measure), files, strict=True)),
        {measure.key: measure},
    )
    if todo := [file for file in images.values() if any(_missing(*file, wanted, cache))]:
        progress(Step("Loading the backbone", 0, 1))
        done = len(images) - len(todo)
        torch_process.call(
            "histotopo.features.networks:cache_outputs", measure.pinned(), todo, done, progress=progress
        )


def as_read(dataset: Dataset) -> Dataset:
    """What `extract` returned, if no file is new or changed since. It opens no image."""
    if len(dataset) < snapshots.FEWEST_ROWS:
        with Cache() as cache:
            return _with_records(dataset, _records(dataset, cache))
    columns = dataset.table.filter(["path", "stamp", "bits", SIDE + MASK]).astype("str").fillna("")
    parts = (columns[start : start + _ROWS_AT_ONCE] for start in range(0, len(columns), _ROWS_AT_ONCE))
    stored = snapshots.Snapshot(
        "records1", [short_hash([part[name].tolist() for name in part]) for part in parts]
    )
    if (found := stored.get()) is None:
        with Cache() as cache:
            read = _with_records(dataset, _records(dataset, cache))
        if len(read) == len(dataset):  # a file that could not be read has to be tried again
            stored.ensure(
                len(read), lambda: [read.table[list(_SNAPSHOT)].to_records(False, _SNAPSHOT).view(np.ndarray)]
            )
        return read
    digests = pd.array(pyarrow.array(np.ascontiguousarray(found["digest"])).cast("string"), "str")
    return replace(
        dataset, table=dataset.table.assign(digest=digests, width=found["width"], height=found["height"])
    )


def _records(dataset: Dataset, cache: Cache) -> list[FileRecord | None]:
    paths = locations(dataset.table)
    records = map(
        entries.decode_record, cache.get_many(map(entries.file_key, paths)), dataset.table["stamp"].tolist()
    )
    # A file that could not be opened is tried again once it can be: its disk may be back.
    return [
        None if record and record.problem.startswith(CANNOT_OPEN) and _opens(path.file) else record
        for path, record in zip(paths, records, strict=True)
    ]


def _opens(path: str) -> bool:
    try:
        Path(path).open("rb").close()
    except OSError:
        return False
    return True


def _missing(digest: str, location: Location, measures: Mapping[str, Measure], cache: Cache) -> Iterator[str]:
    keys = (
        entries.measure_key(entries.identity(digest, location.side, each), key)
        for key, each in measures.items()
    )
    return (key for key, value in zip(measures, cache.get_many(keys), strict=True) if value is None)


def _with_pixels_in_order(batches: Iterator[list[_Task]]) -> Iterator[list[_Task]]:
    """Threads would take turns at random on a slide that has to be read from top to bottom."""
    for batch in batches:
        if not (batch[0].location.in_order or batch[-1].location.in_order):
            yield batch
            continue
        for start in range(0, len(batch), _LEAST_BATCH):
            for task in (part := batch[start : start + _LEAST_BATCH]):
                task.loaded = _load(task.location)
            yield part


def _load(location: Location) -> Sample | str:
    try:
        sample = location.load()
        return "its mask is empty" if sample.mask is not None and not sample.mask.any() else sample
    except UnreadableImage as error:
        return str(error)


def _read_all(batch: list[_Task], measures: Mapping[str, Measure], cache: Cache | None) -> list[_Task]:
    if cache is None and not any(Path(task.location.file).exists() for task in batch):
        raise InputError(
            f"A worker cannot see {batch[0].location.path}. Every worker needs the images at the same path."
        )
    return [_read(task, measures, cache) for task in batch]


def _read(task: _Task, measures: Mapping[str, Measure], cache: Cache | None) -> _Task:
    sample, task.loaded = task.loaded or _load(task.location), None
    if isinstance(sample, str):
        task.record = FileRecord(task.stamp, problem=sample)
    else:
        digest = entries.pixel_digest(sample.rgb)
        task.record = FileRecord(task.stamp, digest, sample.rgb.shape[1], sample.rgb.shape[0])
        for key in measures if cache is None else _missing(digest, task.location, measures, cache):
            seen = entries.identity(digest, task.location.side, measures[key])
            task.computed.append(entries.entry(seen, key, measures[key].compute(sample)))
    task.computed.append((entries.file_key(task.location), pack(task.record.encode())))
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
