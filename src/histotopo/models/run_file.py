"""A run as one file for a colleague: a zip of its record, tables and models, with nothing of this
computer."""

import hashlib
import io
import json
import re
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from histotopo.datasets.patients import collections_of
from histotopo.datasets.selection import Selection, Source
from histotopo.errors import InputError
from histotopo.features.backbone import LOCAL, Backbone
from histotopo.files import atomically
from histotopo.models import run as stored
from histotopo.models.predicting import require_same_weights
from histotopo.models.run import Run, model_file
from histotopo.models.run_store import FORMAT, RECORD, list_runs, new_run, open_run, record_of
from histotopo.models.settings import Inputs, Training
from histotopo.models.trial import learner
from histotopo.topology.blocks import Block

SUFFIX = ".histotopo"
MAX_BYTES = 2 * 2**30
_KIND = "histotopo run"
_TABLES = (stored.ROWS, stored.PREDICTIONS, stored.UNCLEANED)  # those that name images
_MEMBER = re.compile(r"(all|fold-\d+)\.(ubj|safetensors)|[a-z]+\.parquet")


def write_run(run: Run, path: Path, patients: bool = False) -> Path:
    if path.is_dir() or (path.exists() and not _is_run(path)):
        raise InputError(
            f"Cannot write {path}: something else is there. Choose a name such as model{SUFFIX}."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomically(path) as draft:
        draft.write_bytes(run_bytes(run, patients))
    return path


def _is_run(path: Path) -> bool:
    """A workbook is a zip too."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return RECORD in archive.namelist()


def run_bytes(run: Run, patients: bool = False) -> bytes:
    files = {name: run.read(name) for name in run.files if name != stored.SKETCHES}
    tables = {name: run.table(name) for name in _TABLES if name in files}
    for column in () if patients else ("name", "patient", "slide"):
        # Numbers in a random order, since the order of the ids would tell something of them.
        own = [table for table in tables.values() if column in table]
        values = pd.Series([each for table in own for each in table[column].dropna()]).drop_duplicates()
        aliases = {
            each: f"anonymous {column} {index + 1}" for index, each in enumerate(values.sample(frac=1))
        }
        for table in own:
            table[column] = table[column].map(aliases).astype("str")
    files |= {name: table.to_parquet(index=False) for name, table in tables.items()}

    own_selection, source = run.selection, run.selection.source
    selection = replace(
        own_selection,
        source=Source(".", **source.reading),
        where=own_selection.where if patients else tuple(own_selection.filtered_by),
        decisions=tuple(replace(each, names=()) for each in own_selection.decisions),
    )
    record = record_of(run.folder) | {
        "kind": _KIND,
        "format": FORMAT,
        "name": run.name if patients else run.anonymous_name,
        "selection": asdict(selection) | {"source": asdict(selection.source) | {"path": "."}},
        "withheld": run.withheld if patients or run.withheld else _collections(run),
        "settings": _without_paths(run.settings.to_json()),
        "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {RECORD: json.dumps(record).encode(), **files}.items():
            archive.writestr(name, data)
    return packed.getvalue()


def _collections(run: Run) -> list[str]:
    return sorted(collections_of(run.rows.drop_duplicates("patient")).dropna().unique())


def _without_paths(stored: Any) -> Any:
    """Settings, in which a file or a folder of weights keeps only its name."""
    if isinstance(stored, list | tuple):
        return list(map(_without_paths, stored))
    if not isinstance(stored, dict):
        return (
            f"{LOCAL}{Path(stored).name}" if isinstance(stored, str) and stored.startswith(LOCAL) else stored
        )
    return {
        name: value and Path(value).name if name == "checkpoint" else _without_paths(value)
        for name, value in stored.items()
    }


def read_run_file(file: Path | IO[bytes], name: str | None = None, weights: str | None = None) -> Run:
    """It becomes a run of the workspace only if all of it can be read."""
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
                raise InputError(f"A run's file unpacks to at most {MAX_BYTES // 2**30} GB.")
            record = json.loads(archive.read(RECORD))
            if record["kind"] != _KIND or not all(map(_MEMBER.fullmatch, record["files"])):
                raise ValueError
            if record["format"] > FORMAT:
                raise InputError("This run was made by a newer histotopo. Upgrade to import it.")
            return _imported(record, {each: archive.read(each) for each in record["files"]}, name, weights)
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # zip, JSON, Parquet, XGBoost and safetensors each raise their own
        raise InputError("This file is not a run that histotopo exported, or it is damaged.") from error


def _imported(record: dict[str, Any], files: dict[str, bytes], name: str | None, weights: str | None) -> Run:
    if any(hashlib.sha256(data).hexdigest() != record["files"][each] for each, data in files.items()):
        raise ValueError
    settings = _with_weights(Training.from_json(record["settings"]), weights)
    taken = {run.name for run in list_runs()[0]}
    names = [record["name"], *(f"{record['name'][:70]} {number}" for number in range(2, len(taken) + 2))]
    name = name or next(each for each in names if each not in taken)
    with new_run(name) as draft:
        for each, data in files.items():
            (draft.folder / each).write_bytes(data)
        selection = Selection.from_json(record["selection"])
        selection = replace(
            selection, source=Source(str(draft.folder.with_name(draft.id)), **selection.source.reading)
        )
        checked = record | {
            "name": name,
            "imported": True,
            "selection": asdict(selection),
            "settings": settings.to_json(),
        }
        _check(Run.from_record(draft.folder, checked))
        draft.record.update(checked)
    return open_run(draft.id)


def _with_weights(settings: Training, weights: str | None) -> Training:
    def located(block: Block) -> Block:
        if not (isinstance(block, Backbone) and (block.checkpoint or block.name.startswith(LOCAL))):
            return block
        if weights is None:
            own = Path(block.checkpoint or block.name).name
            raise InputError(f"This run needs the backbone's weights {own}. Say where they are (--weights).")
        return (
            replace(block, checkpoint=weights) if block.checkpoint else replace(block, name=LOCAL + weights)
        )

    if settings.model == "topoc-cnn":
        settings = replace(settings, checkpoint=located(settings.maps).checkpoint)  # type: ignore[attr-defined]
    return replace(settings, method=settings.method.with_blocks(located))


def _check(run: Run) -> None:
    require_same_weights(run)
    run.scores.to_json()
    models = [run.model(fold) for fold in (None, *range(len(run.folds)))]
    if run.is_explained:  # a network would take seconds to start
        inputs = Inputs(np.zeros((1, sum(run.widths)), np.float32), run.widths, np.array([""]))
        if learner(run.settings).predict(models[0], inputs, run.settings).shape != (1, len(run.classes)):
            raise ValueError(model_file(run.settings, None))
