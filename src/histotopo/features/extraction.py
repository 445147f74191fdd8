"""Read a dataset's images and put their measures in the cache. What is there is not computed again."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from histotopo import torch_process
from histotopo.cluster import spread
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.file_list import EXPECTED, Skipped
from histotopo.datasets.locations import Location, locations
from histotopo.errors import InputError, UnreadableImage
from histotopo.features import entries
from histotopo.features.bundles import Bundle, bundles_of
from histotopo.features.entries import FileRecord
from histotopo.features.measures import measures_of
from histotopo.features.overview import Overview
from histotopo.images.limits import CANNOT_OPEN
from histotopo.progress import Progress, Step, silent, slices
from histotopo.storage.cache import Cache, pack
from histotopo.topology.blocks import Measure, Method
from histotopo.topology.sample import MASK, Area, Sample

_LEAST_BATCH, _MOST_BATCH = 16, 96
_BATCHES_AT_ONCE = 100


class NotExtracted(InputError):
    def __init__(self) -> None:
        super().__init__(
            "Some images have not been extracted, or have changed since. Extract them and try again."
        )


@dataclass
class _Task:
    location: Location
    stamp: str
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
        unsure = [bundle for bundle in bundles_of(dataset) if not bundle.complete >= set(measures)]
        todo = [row for bundle in unsure for row in _lacking(dataset.table, bundle, measures, cache)]
        done = len(dataset) - len(todo)
        if todo:
            progress(Step(stage, done, len(dataset)))
        batches = _batches(dataset.table, np.array(todo, int))
        batches = batches if scheduler else _with_pixels_in_order(batches)
        work = partial(_read_all, measures=measures, cache=None if scheduler else cache)
        for batch in spread(work, batches, scheduler):
            cache.put(entry for task in batch for entry in task.computed)
            done += len(batch)
            progress(Step(stage, done, len(dataset)))
        read = as_read(dataset, retry=False)
        whole = {bundle.name for bundle in bundles_of(read)}  # those of which no image was skipped
        for bundle in unsure:
            if bundle.name in whole:
                bundle.mark(bundle.complete | set(measures))
        for measure in (each for each in wanted if each.batched):
            _cache_batched(read, measure, cache, progress)
    return read


def _lacking(table: pd.DataFrame, bundle: Bundle, measures: Mapping[str, Measure], cache: Cache) -> list[int]:
    return [
        row
        for row, (location, record) in enumerate(_records(table[bundle.rows], cache), bundle.rows.start)
        if record is None or (not record.problem and any(_missing(record.digest, location, measures, cache)))
    ]


def _batches(table: pd.DataFrame, rows: np.ndarray) -> Iterator[list[_Task]]:
    """Each is a transaction."""
    size = min(_MOST_BATCH, max(_LEAST_BATCH, len(rows) // 100))
    for part in slices(len(rows), size * _BATCHES_AT_ONCE):
        some = table.iloc[rows[part]]
        tasks = map(_Task, locations(some), some["stamp"].tolist())
        while batch := list(islice(tasks, size)):
            yield batch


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


def as_read(dataset: Dataset, retry: bool = True) -> Dataset:
    """What `extract` returned, if no file is new or changed since. It opens no image."""
    with Cache() as cache:
        parts = [_as_found(dataset.table, each, cache, retry) for each in bundles_of(dataset)]
    found = pd.concat(parts, ignore_index=True)
    bad = (problems := found.pop("problem")) != ""
    unreadable = list(map(Skipped, dataset.table["name"][bad], problems[bad]))
    if bad.all():
        raise InputError(f"None of the images could be read ({': '.join(unreadable[0])}). {EXPECTED}")
    table = dataset.table.assign(**found)
    if unreadable:
        skipped = tuple(sorted([*dataset.skipped, *unreadable]))
        return replace(dataset, table=table[~bad].reset_index(drop=True), skipped=skipped)
    return dataset.same_files(table=table)


def _as_found(table: pd.DataFrame, bundle: Bundle, cache: Cache, retry: bool) -> pd.DataFrame:
    """The fields of its files' records."""
    if (found := (stored := bundle.cached("records1")).get()) is None:
        records = [record for _, record in _records(table[bundle.rows], cache, retry) if record]
        if len(records) < len(table[bundle.rows]):
            raise NotExtracted
        _, digest, width, height, problem = map(np.array, zip(*records, strict=True))
        found = {"digest": digest.astype("S"), "width": width, "height": height, "problem": problem}
        if not any(record.problem.startswith(CANNOT_OPEN) for record in records):
            stored.put(found)
    texts = {
        name: pd.array(pyarrow.array(found[name]).cast("string"), "str") for name in ("digest", "problem")
    }
    return pd.DataFrame(found | texts)


def _records(
    table: pd.DataFrame, cache: Cache, retry: bool = True
) -> list[tuple[Location, FileRecord | None]]:
    """With `retry`, a file that could not be opened has none once it can be: its disk may be back."""
    paths = locations(table)
    records = map(
        entries.decode_record, cache.get_many(map(entries.file_key, paths)), table["stamp"].tolist()
    )
    return [
        (
            path,
            None
            if retry and record and record.problem.startswith(CANNOT_OPEN) and _opens(path.file)
            else record,
        )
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
        for some in slices(len(batch), _LEAST_BATCH):
            for task in (part := batch[some]):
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
        record = FileRecord(task.stamp, problem=sample)
    else:
        digest = entries.pixel_digest(sample.rgb)
        record = FileRecord(task.stamp, digest, sample.rgb.shape[1], sample.rgb.shape[0])
        for key in measures if cache is None else _missing(digest, task.location, measures, cache):
            seen = entries.identity(digest, task.location.side, measures[key])
            task.computed.append(entries.entry(seen, key, measures[key].compute(sample)))
    task.computed.append((entries.file_key(task.location), pack(record.encode())))
    return task
