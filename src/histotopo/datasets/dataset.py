"""A dataset is one table with a row per image."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from histotopo.datasets.conditions import has_value, holding, parse_condition, typed
from histotopo.datasets.decisions import LEAVE_OUT, Decision
from histotopo.datasets.file_list import NOT_AN_IMAGE, Skipped
from histotopo.datasets.labels import EXTRA, Matching
from histotopo.datasets.levels import Level, usual_magnification
from histotopo.datasets.locations import Location, locations
from histotopo.datasets.patients import patient_noun
from histotopo.datasets.selection import UNITS, Selection
from histotopo.datasets.side_inputs import SIDE
from histotopo.datasets.tiles import Slide
from histotopo.errors import InputError, UnreadableImage, require_choice
from histotopo.progress import slices
from histotopo.topology.sample import CELLS
from histotopo.words import plural

ALL = "all"
TASKS = {"binary": "Benign / malignant", "subtype": "8 subtypes"}
_OWN_COLUMNS = ("label", "patient", "magnification", "split", "slide")
_MOST_VALUES = 200
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images with their labels and patients, as `open_dataset` gives them.

    It remembers how it was chosen, so a run or a job can open it again. It never changes: `select`,
    `without` and `relabel` each return another.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each image. The text columns `path`, `label`, `patient`, `magnification` and `split` are
        missing where unknown. `name` is the path below the dataset's folder.
    skipped : tuple
        The name and the reason of each file that is not in the table.

    Examples
    --------
    >>> import histotopo as ht
    >>> data = ht.open_dataset("demo")
    >>> data.classes, len(data), len(data.select(magnification="20X"))
    (['cords', 'glands', 'scattered'], 120, 60)
    """

    selection: Selection
    layout: str
    table: pd.DataFrame  # also `stamp`, which changes with the file; once read, `digest`, `width`, `height`
    levels: tuple[Level, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    matching: Matching | None = None  # how a label table was read
    remarks: tuple[str, ...] = ()  # on how it was read
    decided: pd.DataFrame = field(default_factory=pd.DataFrame)  # rows, with `action` and `origin`
    slides: dict[str, Slide] = field(default_factory=dict)  # by name, if its images are tiles
    # What other modules have worked out from it; and from its files alone.
    memo: dict[str, Any] = field(default_factory=dict, init=False)
    files_memo: dict[str, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Dataset {self.root}: {self.layout}, {len(self):,} images>"

    def _repr_html_(self) -> str:
        from html import escape

        words = f"{self.layout}: {plural(len(self), 'image')}, {self.patients_in_words}."
        return f"<p>{escape(' '.join([words, *self.notes]))}</p>{self.class_table().to_html(index=False)}"

    @property
    def root(self) -> Path:
        return Path(self.selection.source.path)

    def counts(self, column: str) -> dict[str, int]:
        """Images per value of a column, in natural order (40X before 100X)."""
        counts = self.table[column].value_counts()
        return {str(value): int(counts[value]) for value in sorted(counts.index, key=natural_order)}

    def class_table(self) -> pd.DataFrame:
        patients = self.table.fillna({"label": "unlabelled"}).groupby("label")["patient"]
        counts = {"Images": patients.size(), f"{patient_noun(self.table).capitalize()}s": patients.nunique()}
        return pd.DataFrame(counts).rename_axis("Class").reset_index()

    @cached_property
    def classes(self) -> list[str]:
        return list(self.counts("label"))

    @cached_property
    def magnifications(self) -> list[str]:
        return list(self.counts("magnification"))

    @cached_property
    def patients_in_words(self) -> str:
        count = self.table["patient"].nunique()
        if patient_noun(self.table) == "slide":
            return f"{plural(count, 'slide')}, patients unknown"
        return plural(count, "patient") if count else "patients unknown"

    @property
    def is_tiles(self) -> bool:
        """Whether its images have places on slides: the columns `slide`, `x` and `y`."""
        return "x" in self.table

    @property
    def tiling(self) -> dict[str, Any]:
        """How its slides were cut, if all alike, as a Source would state it."""
        cuts = {(each.side, each.magnification) for each in self.slides.values()}
        side, power = cuts.pop() if len(cuts) == 1 else (None, "")
        return {"size": side, "power": float(power.removesuffix("X"))} if side else {}

    @property
    def side_inputs(self) -> list[str]:
        """What its images have besides their pixels, such as "mask"."""
        return [name.removeprefix(SIDE) for name in self.table if name.startswith(SIDE)]

    @property
    def in_microns(self) -> bool:
        """Whether its scale is known."""
        return "microns" in self.side_inputs

    @cached_property
    def cell_types(self) -> list[str]:
        """Those of its first images' tables of cells."""
        return sorted(set().union(*map(_cell_types, locations(self.table[:20]))))

    def require_cell_types(self, wanted: Iterable[str]) -> None:
        """A misspelt type would give curves of nothing but zeros."""
        if missing := {name.casefold() for name in wanted}:
            for location in locations(self.table):
                if not (missing := missing - set(map(str.casefold, _cell_types(location)))):
                    return
            known = ", ".join(self.cell_types)
            remedy = f"Their types are {known}." if known else "Give a table with their types, with --cells"
            raise InputError(f"No cell has the type {min(missing)}. {remedy}")

    @property
    def units(self) -> list[str]:
        """What its images can be pooled by, after "image" itself."""
        return [name for name in UNITS if name == "image" or name in self.columns]

    @cached_property
    def unpooled(self) -> "Dataset":
        images = replace(self.selection, unit="image")
        return self if images == self.selection else self.same_files(selection=images)

    @cached_property
    def mixed_units(self) -> int:
        """How many of its slides or patients, whichever it is pooled by, have several labels."""
        unit = self.selection.unit
        return 0 if unit == "image" else int((self.table.groupby(unit)["label"].nunique() > 1).sum())

    @property
    def tasks(self) -> list[str]:
        """The ways to label the images, where there is a choice."""
        return list(TASKS) if "subtype" in self.table else []

    @property
    def extras(self) -> list[str]:
        """The other columns of its label and clinical tables. In `table`, their names follow EXTRA."""
        return [name.removeprefix(EXTRA) for name in self.table if name.startswith(EXTRA)]

    @cached_property
    def columns(self) -> dict[str, str]:
        """The columns that users can name, each with its name in `table`."""
        own = {name: name for name in _OWN_COLUMNS if name in self.table and self.table[name].count()}
        return own | {name: EXTRA + name for name in self.extras}

    def column(self, name: str) -> pd.Series:
        """One of `columns`, in any letter case. A table's numbers are numbers."""
        name = next(
            (each for each in [name, *self.columns] if each in self.columns and each.lower() == name.lower()),
            name,
        )
        require_choice("column", name, self.columns)
        values = self.table[self.columns[name]].rename(name)
        return typed(values) if name in self.extras else values

    @cached_property
    def filters(self) -> list[str]:
        """The conditions worth offering for `select`."""
        offered = [name for name in self.columns if name == "label" or name in self.extras]
        sizes = {name: self.table[self.columns[name]].nunique() for name in offered}
        varied = sorted((name for name in offered if 1 < sizes[name] <= _MOST_VALUES), key=sizes.__getitem__)
        return [f"{name}={value}" for name in varied for value in self.counts(self.columns[name])]

    @cached_property
    def version(self) -> str:
        """Changes when any file or label does."""
        return table_digest(self.table)

    @property
    def left_out(self) -> dict[str, int]:
        """How many images are not in the table, for each reason."""
        reasons = Counter(f"unreadable: {reason}" for _, reason in self.skipped if reason != NOT_AN_IMAGE)
        return dict(reasons) | {
            f"by a decision in {origin}": count for origin, count in self._decided(True).items()
        }

    @property
    def notes(self) -> list[str]:
        """What a reader of any result should know of how the images were read and cleaned."""
        relabelled = self._decided(False).items()
        return [
            *self.remarks,
            *(f"Relabelled in {origin}: {plural(count, 'image')}." for origin, count in relabelled),
        ]

    def _decided(self, left_out: bool) -> dict[str, int]:
        if self.decided.empty:
            return {}
        return (
            self.decided["origin"][(self.decided["action"] == LEAVE_OUT) == left_out].value_counts().to_dict()
        )

    def same_files(self, **changes: Any) -> "Dataset":
        """With changes that leave each row its file."""
        (changed := replace(self, **changes)).files_memo.update(self.files_memo)
        return changed

    def reads_as(self, other: "Dataset") -> bool:
        """Whether opening it again showed nothing new."""
        notes = [(each.skipped, each.matching, each.remarks) for each in (self, other)]
        return notes[0] == notes[1] and self.table.equals(other.table)

    def chosen_as(self, selection: Selection) -> "Dataset":
        """Of a whole dataset, the part that a selection describes."""
        labelled = self.select(task=selection.task).deciding(*selection.decisions)
        return labelled.select(selection.magnification, where=selection.where, unit=selection.unit)

    def select(
        self,
        magnification: str | int | None = None,
        task: str | None = None,
        where: str | Sequence[str] = (),
        unit: str | None = None,
    ) -> "Dataset":
        """Part of the dataset.

        Parameters
        ----------
        magnification : str or int, optional
            Such as "40X", or "all".
        task : {"binary", "subtype"}, optional
            For BreaKHis: which of its labels to use.
        where : str or list of str, optional
            Conditions such as "age>60" or "label=tumour". All must hold, except that several values
            of one column are alternatives.
        unit : {"image", "slide", "patient"}, optional
            Pool each slide's or patient's images, for bands, tests, maps, search, models and `extract`.

        Returns
        -------
        Dataset
        """
        table, decided, chosen = self.table, self.decided, self.selection
        where = (where,) if isinstance(where, str) else tuple(where)
        if task is not None:
            if not self.tasks:
                raise InputError("Only BreaKHis has a choice of tasks. Leave the task out.")
            require_choice("task", task, [chosen.task] if chosen.task == "subtype" else self.tasks)
            table = table.assign(label=table["subtype"]) if task == "subtype" else table
        if magnification is not None:
            magnification = self.magnification_named(str(magnification))
        if unit is not None:
            require_choice("unit", unit, UNITS)
            if unit not in self.units:
                raise InputError(f"This dataset has no {unit} ids, so its images cannot be pooled by {unit}.")
        conditions = [parse_condition(text, list(self.columns)) for text in where]

        def kept(rows: pd.DataFrame) -> pd.DataFrame:
            if rows.empty or not (conditions or magnification not in (None, ALL)):
                return rows
            meets = holding(conditions, {name: rows[each] for name, each in self.columns.items()}, len(rows))
            if magnification not in (None, ALL):
                meets &= (rows["magnification"] == magnification).to_numpy()
            return (rows if meets.all() else rows[meets]).reset_index(drop=True)

        if (table := kept(whole := table)).empty:
            raise InputError(f"No image is left with {', '.join(where)}. Loosen the filter.")
        selection = replace(
            chosen,
            magnification=(chosen.magnification or ALL)
            if magnification == ALL
            else magnification or chosen.magnification,
            task=task or chosen.task,
            where=self._narrowed(where, table),
            unit=unit or chosen.unit,
        )
        typos = [  # without the value, which could be an id, since notes go into reports
            f"The filter on {each.column} names a value that no image has."
            for each in conditions
            if each.sign in ("=", "!=") and not has_value(whole[self.columns[each.column]], each)
        ]
        remarks = tuple(dict.fromkeys([*self.remarks, *typos]))
        return replace(self, selection=selection, table=table, decided=kept(decided), remarks=remarks)

    def _narrowed(self, where: tuple[str, ...], left: pd.DataFrame) -> tuple[str, ...]:
        """The earlier conditions with these. Where both want values of one column, only those remain that
        the rows which are `left` have."""
        old, new = (
            {text: parse_condition(text, list(self.columns)) for text in each}
            for each in (self.selection.where, where)
        )
        twice = set.intersection(
            *({each.column for each in side.values() if each.sign == "="} for side in (old, new))
        )
        return tuple(
            text
            for text, each in (old | new).items()
            if each.sign != "="
            or each.column not in twice
            or (text in new and has_value(left[self.columns[each.column]], each))
        )

    def without(self, images: Any) -> "Dataset":
        """The dataset with some images left out. No file is touched.

        Parameters
        ----------
        images : names, paths, table rows, or a mask
            Names are relative to the dataset's folder. A mask has a truth value for each row of `table`.

        Returns
        -------
        Dataset
        """
        return self.deciding(Decision(self._names(images)))

    def relabel(self, images: Any, label: str) -> "Dataset":
        """The dataset with another label for some images, which are given as for `without`."""
        return self.deciding(Decision(self._names(images), str(label), task=self.selection.task))

    def deciding(self, *decisions: Decision) -> "Dataset":
        if not (decisions := tuple(each for each in decisions if each.names)):
            return self
        table, decided = self.table, [self.decided]
        for decision in decisions:
            rows = table["name"].isin(decision.names)
            if decision.label is None:
                changed, table = table[rows], table[~rows]
            else:
                columns = ["subtype"] if decision.task == "subtype" and self.tasks else []
                if (decision.task == "subtype") == (self.selection.task == "subtype"):
                    columns.append("label")
                for name in columns:
                    label = _spelt_as(table[name], decision.label)
                    table = table.assign(**{name: table[name].mask(rows, label)})
                changed = table[rows & ("label" in columns)]
            decided.append(changed.assign(action=decision.action, origin=decision.origin))
        if table.empty:
            raise InputError("Every image is left out. Undo a decision.")
        return replace(
            self,
            selection=replace(self.selection, decisions=self.selection.decisions + decisions),
            table=table.reset_index(drop=True),
            decided=pd.concat([each for each in decided if len(each)] or decided).drop_duplicates(
                "name", keep="last"
            ),
        )

    def _names(self, images: Any) -> tuple[str, ...]:
        if isinstance(images, pd.DataFrame):
            if not len(naming := images.columns.intersection(["name", "path"])):
                raise InputError("A table of images needs the column name or path.")
            images = images["name" if "name" in naming else "path"]
        elif isinstance(images, pd.Series) and is_bool_dtype(images) and len(images) == len(self):
            if not self.table.index.isin(images.index).all():
                raise InputError("This mask has another index than the table. Give its .to_numpy().")
            images = images.reindex(self.table.index)
        given = [images] if isinstance(images, str | os.PathLike) else list(images)
        if given and all(isinstance(each, bool | np.bool_) for each in given):
            if len(given) != len(self):
                raise InputError(
                    f"A mask needs a value for each of the {len(self):,} images; got {len(given):,}."
                )
            return tuple(self.table["name"][np.array(given)])
        names = {
            name: name for name in [*self.table["name"], *self.decided.get("name", ()), *dict(self.skipped)]
        }
        names |= dict(zip(self.table["path"], self.table["name"], strict=True))

        def name_of(image: Any) -> str:
            if isinstance(image, str | os.PathLike):
                path = Path(image)
                if (
                    name := names.get(os.fspath(image))
                    or names.get(path.as_posix())
                    or names.get(str(path.resolve()))
                ):
                    return name
            raise InputError(f"{image!r} is not the name or the path of any image in this dataset.")

        return tuple(dict.fromkeys(map(name_of, given)))

    def magnification_named(self, text: str) -> str:
        """This dataset's spelling of a magnification typed as 40, 40x or 40X; or ALL."""
        if text.lower() == ALL:
            return ALL
        if not (available := self.magnifications):
            raise InputError("This dataset states no magnifications. Leave the magnification out.")
        wanted = text if text in available else usual_magnification(text)
        require_choice("magnification", wanted, [*available, ALL])
        return wanted

    def skipped_files(self) -> list[dict[str, str]]:
        return [{"path": str(self.root / name), "reason": reason} for name, reason in self.skipped]

    def unreadable_files(self) -> list[dict[str, str]]:
        return [each for each in self.skipped_files() if each["reason"] != NOT_AN_IMAGE]

    def summary(self) -> dict[str, Any]:
        return {
            "layout": self.layout,
            "images": len(self),
            **({"slides": int(self.table["slide"].nunique())} if self.is_tiles else {}),
            "classes": self.counts("label"),
            "unlabelled": int(self.table["label"].isna().sum()),
            "patients": int(self.table["patient"].nunique()),
            "patients_in_words": self.patients_in_words,
            "magnifications": self.counts("magnification"),
            "splits": self.counts("split"),
            "levels": [{"role": level.role, "examples": level.examples} for level in self.levels],
            "skipped": self.skipped_files(),
            "left_out": self.left_out,
            "notes": self.notes,
            **({"labels": asdict(self.matching)} if self.matching else {}),
        }


def table_digest(table: pd.DataFrame) -> str:
    parts = (table[rows] for rows in slices(len(table), _ROWS_AT_ONCE))
    return hashlib.sha256(
        b"".join(pd.util.hash_pandas_object(part).to_numpy().data for part in parts)
    ).hexdigest()[:32]


def natural_order(text: str) -> list[Any]:
    return [
        (float(part) if index % 2 else part.casefold())
        for index, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", text))
    ]


def _spelt_as(classes: pd.Series, label: str) -> str:
    """A label as the dataset spells it, if it has that class."""
    known = {each.casefold(): each for each in classes.dropna().unique()}
    return label if (classes == label).any() else known.get(label.strip().casefold(), label)


def _cell_types(location: Location) -> set[str]:
    with suppress(UnreadableImage):
        return set(location.load().side[CELLS]["type"]) - {""} if CELLS in location.side else set()
    return set()
