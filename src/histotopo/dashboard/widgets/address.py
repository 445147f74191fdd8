"""The view's whole state, which lives in the page's address and nowhere else.

Controls show it, and their callbacks write it back whole. So each action is one step in the browser's
history, and Back, a reload and a link all show the same view.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

Numbers = tuple[int, ...]
Texts = tuple[str, ...]
Parameters = dict[str, list[str]]

_IN_FLIGHT_SECONDS = 0.3


@dataclass(frozen=True)
class Tuning:
    """What the user has changed of one recipe. None leaves the recipe's own."""

    channels: Texts | None = None
    resolution: int | None = None
    range: Numbers | None = None
    dimensions: str | None = None
    superlevel: str | None = None
    grid: str | None = None
    size: str | None = None
    scaling: str | None = None
    summary: str | None = None
    standardise: str | None = None
    distance: str | None = None
    trim: str | None = None
    scales: Numbers | None = None
    smoothing: int | None = None
    lifespan: int | None = None
    backbone: str | None = None
    use_backbone: bool | None = None


@dataclass(frozen=True)
class OfDataset:
    """What means nothing in another dataset. None stands for a control's default."""

    magnification: str | None = None
    task: str | None = None
    unit: str | None = None
    only: Texts = ()
    image: str | None = None  # the name of one of the dataset's
    borrowed: str | None = None  # else another dataset's id, a slash, and the name of one of its images
    upload: str | None = None  # else the id of an upload, which only its own browser tab has
    whose: str | None = None  # the patient of either of those
    microns: float | None = None  # an upload's pixel
    box: Numbers | None = None  # the centre of a region
    split: str | None = None
    types: Texts = ()  # of cells
    # Datasets
    of_class: str | None = None
    of_patient: str | None = None
    contains: str | None = None
    finding: str | None = None
    # Slides
    slide: str | None = None
    tile: str | None = None
    field: Numbers | None = None  # its centre and width, in the slide's pixels
    of: str | None = None
    # Betti curves
    classes: Texts | None = None
    overlay: Texts = ()
    by: str | None = None  # the column that is tested
    # Map
    colour: str | None = None
    hide: Texts | None = None
    lasso: Numbers | None = None  # the layout that it was drawn on, then its corners
    # Inspector
    beside: str | None = None
    crop: Numbers | None = None  # a side, then a corner for each of two images
    bar: Numbers | None = None  # a dimension, a birth and a death
    zoom: Numbers | None = None
    # Train and Results
    run: str | None = None
    other: str | None = None
    positive: str | None = None
    cell: Numbers | None = None
    patient: str | None = None
    cohort: str | None = None  # another dataset's id
    cohort_at: str | None = None  # its magnification
    matches: Texts = ()  # each is one of its classes, = and one of the run's
    same_ids: bool | None = None


@dataclass(frozen=True)
class State(OfDataset):
    dataset: str | None = None
    recipe: str | None = None
    tuning: tuple[tuple[str, Tuning], ...] = ()  # by a recipe's name, or a page's
    page: int | None = None  # of a gallery
    filtration: str | None = None
    channel: str | None = None
    count: int | None = None
    section: str | None = None
    with_images: bool | None = None
    with_ids: bool | None = None
    # Slides
    slide_section: str | None = None
    heat: str | None = None
    level: int | None = None
    opacity: float | None = None
    patches: bool | None = None
    # Betti curves
    band: int | None = None
    weigh: str | None = None
    all_channels: bool | None = None
    # Map
    pointer: str | None = None
    layout: str | None = None
    neighbours: int | None = None
    min_distance: float | None = None
    standardise: bool | None = None
    curve: str | None = None
    # Inspector
    inspect: str | None = None
    threshold: int | None = None
    barcode: bool | None = None
    evidence: bool | None = None
    # Search
    mode: str | None = None
    k: int | None = None
    own_patient: bool | None = None
    window: int | None = None
    # Train
    model: str | None = None
    features: int | None = None
    network: str | None = None
    branch: int | None = None
    epochs: int | None = None
    seed: int | None = None
    # Results
    result: str | None = None
    decision: float | None = None
    shares: bool | None = None
    anyway: bool | None = None
    # Compare
    compared: str | None = None
    recipes: Texts | None = None
    resolutions: Numbers | None = None
    ranges: str | None = None
    table: str | None = None
    networks: bool | None = None

    def get(self, name: str) -> Any:
        """A field; or as "recipe.field", one of a recipe's tuning."""
        owner, _, name = name.rpartition(".")
        return getattr(dict(self.tuning).get(owner, Tuning()) if owner else self, name)

    def changed(self, changes: dict[str, Any]) -> "State":
        """Any other change starts a gallery on its first page again."""
        tuning, own = dict(self.tuning), dict[str, Any](page=None)
        for key, value in changes.items():
            owner, _, name = key.rpartition(".")
            if owner:
                tuning[owner] = replace(tuning.get(owner, Tuning()), **{name: value})
            else:
                own[name] = value
        return replace(self, **{"tuning": tuple(sorted(tuning.items())), **own})

    def parameters(self) -> Parameters:
        values = {"dataset": self.dataset, **vars(self)}
        for owner, tuning in values.pop("tuning"):
            values |= {f"{owner}.{name}": value for name, value in vars(tuning).items()}
        return {_spelt(name): texts for name, value in values.items() if (texts := _written(value))}


# The changes that drop all of one dataset's state, and those that drop the chosen image.
NEW_DATASET = {each.name: each.default for each in fields(OfDataset)}
NO_IMAGE = dict.fromkeys(("image", "borrowed", "upload", "whose", "box", "beside", "crop", "bar", "zoom"))


def untuned(recipe: str) -> dict[str, None]:
    return {f"{recipe}.{each.name}": None for each in fields(Tuning)}


@dataclass
class _Known:
    """A browser tab's address, as far as the server knows it."""

    parameters: Parameters = field(default_factory=dict)
    state: State = field(default_factory=State)
    replaced: list[Parameters] = field(default_factory=list)  # earlier ones, which the browser may still have
    until: float = math.inf


def current() -> State:
    known: _Known = st.session_state.setdefault("address", _Known())
    parameters = {name: st.query_params.get_all(name) for name in st.query_params}
    if parameters != known.parameters:
        # A click right after typing leaves the browser before the typed value's address has reached it.
        late = parameters in known.replaced and time.monotonic() < known.until
        if late and not ((run := get_script_run_ctx()) and run.is_history_navigation):
            st.query_params.from_dict(known.parameters)
        else:
            known.parameters, known.state, known.replaced = parameters, read(parameters), []
    return known.state


def change(**changes: Any) -> None:
    if (parameters := current().changed(changes).parameters()) != current().parameters():
        known = st.session_state["address"]
        earlier = known.replaced if time.monotonic() < known.until else []
        known.replaced, known.until = [*earlier, known.parameters], math.inf
        known.parameters, known.state = parameters, read(parameters)
        st.query_params.from_dict(parameters)


@contextmanager
def page_run() -> Iterator[None]:
    """A moment after a run has ended, the browser has its address."""
    current()
    known = st.session_state["address"]
    try:
        yield
    finally:
        known.until = min(known.until, time.monotonic() + _IN_FLIGHT_SECONDS)


def read(parameters: Parameters) -> State:
    """What cannot be read in an edited link is left out."""
    changes = {}
    for spelt, texts in parameters.items():
        owner, dot, name = spelt.rpartition(".")
        kinds = _kinds(Tuning if owner else State)
        if (name := name.replace("-", "_")) in kinds and name != "tuning":
            with suppress(ValueError):
                changes[owner + dot + name] = _parsed(texts, kinds[name])
    return State().changed(changes)


@cache
def _kinds(owner: type) -> dict[str, Any]:
    hints = get_type_hints(owner)
    return {
        name: get_args(hint)[0] if get_origin(hint) is UnionType else hint for name, hint in hints.items()
    }


def _spelt(name: str) -> str:
    owner, dot, name = name.rpartition(".")
    return owner + dot + name.replace("_", "-")


def _written(value: Any) -> list[str]:
    if not isinstance(value, tuple):
        return [] if value is None else [str(value).lower() if isinstance(value, bool) else str(value)]
    return list(value) if not value or isinstance(value[0], str) else ["_".join(map(str, value))]


def _parsed(texts: list[str], kind: Any) -> Any:
    text = texts[-1]
    if kind == Texts:
        return tuple(texts)
    if kind == Numbers:
        return tuple(_parsed([each], int) for each in text.split("_"))
    if kind is bool:
        return text == "true"
    value = kind(text)
    if kind is not str and not abs(value) < 2**31:
        raise ValueError(text)
    return value
