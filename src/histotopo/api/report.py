"""One HTML file that opens offline, made of the dashboard's own figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from histotopo.api.concluding import differences
from histotopo.api.exploring import audit, bands, embed
from histotopo.api.opening import PathLike, as_dataset
from histotopo.datasets.dataset import ALL, Dataset
from histotopo.datasets.locations import read_row
from histotopo.datasets.patients import patient_noun
from histotopo.errors import InputError
from histotopo.features.extraction import extract
from histotopo.features.presets import TOPOC, describe, get_method
from histotopo.features.previews import thumbnails
from histotopo.features.store import Features, features_of
from histotopo.figures.counts import counts_figure
from histotopo.figures.curves import stretches_of, with_ranges
from histotopo.figures.documents import RED_OUTLINE, document, html_chart, html_table, paragraph, picture_row
from histotopo.figures.scores import CALIBRATION, along_curves_figure, calibration_figure, confusion_figure
from histotopo.figures.style import MOST_CLASSES, UNLABELLED, colours_for
from histotopo.files import atomically
from histotopo.models.evidence import explain
from histotopo.models.methods_text import TEST, recipe_methods
from histotopo.models.run import Run
from histotopo.models.run_store import other_cohorts, runs_of
from histotopo.progress import Progress
from histotopo.search.layout import Umap
from histotopo.search.neighbourhoods import neighbourhoods_in_words
from histotopo.search.query import query_from_row, search
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import Recipe
from histotopo.watching import watched
from histotopo.words import left_out_in_words, plural
from histotopo.workspace.registry import entry_for

_PACKAGES = ("histotopo", "numpy", "numba", "pillow", "scikit-learn", "umap-learn", "plotly")


@dataclass(frozen=True)
class _Contents:
    images: bool
    patients: bool  # their ids, and whatever can hold one: the names of files, datasets and runs, and filters
    umap: bool


def write_report(
    data: Dataset,
    out: PathLike,
    recipe: str | Method = "topoc",
    *,
    images: bool = False,
    patients: bool = False,
    umap: bool = True,
    progress: Progress | None = None,
) -> Path:
    """Write one HTML file that opens offline: the summary, audit, bands, map, runs and sample queries.

    Parameters
    ----------
    data : Dataset
    out : path
        Its name ends in .html.
    recipe : str or Recipe
        Of the map and the queries.
    images : bool
        Include the sample queries' images.
    patients : bool
        Include patient ids, and whatever can hold one: the names of files and of the dataset, and filters.
    umap : bool
        Lay the map out with UMAP, or else with PCA, which is quick.
    progress : callable, optional

    Returns
    -------
    pathlib.Path

    Examples
    --------
    >>> import tempfile
    >>> import histotopo as ht
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ht.write_report(ht.open_dataset("demo"), f"{folder}/report.html", umap=False).name
    'report.html'
    """
    data, out, method, contents = (
        as_dataset(data),
        Path(out),
        get_method(recipe),
        _Contents(images, patients, umap),
    )
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"Cannot write {out}: it must be a file whose name ends in .html.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with watched(progress) as report:
        features = features_of(extract(data, [TOPOC, method], report))
        parts = [
            *_dataset(features, contents),
            *_bands(features),
            *_map(features, method, contents, report),
            *_runs(features, contents),
            *_queries(features, method, contents),
            *_settings(features, method, umap),
        ]
    with atomically(out) as draft:
        draft.write_text(document(_title(data, contents), parts, get_plotlyjs()), "utf-8")
    return out


def _title(data: Dataset, contents: _Contents) -> str:
    selection = data.selection
    power = None if selection.magnification == ALL else selection.magnification
    if contents.patients:
        return " · ".join(filter(None, (entry_for(selection.source).name, power, *selection.where)))
    columns = selection.filtered_by
    return " · ".join(
        filter(None, ("Topology report", power, f"filtered by {', '.join(columns)}" if columns else None))
    )


def _dataset(features: Features, contents: _Contents) -> Iterator[str]:
    dataset, table = features.dataset, features.table
    yield "<h2>Dataset</h2>"
    summary = f"{dataset.layout}: {plural(len(dataset), 'image')}, {dataset.patients_in_words}."
    yield paragraph(" ".join([summary, *left_out_in_words(dataset.left_out), *dataset.notes]))
    yield html_table(dataset.class_table())
    if contents.patients and table["patient"].count():
        title = patient_noun(table).capitalize()
        yield html_chart(counts_figure(table, "patient", title, colours_for(dataset.classes)), "patients")
    found = audit(dataset)
    yield "<h2>Audit</h2>"
    yield html_table(found.table)
    if contents.patients and (shared := found.facts["patients_on_both_sides"]):
        yield paragraph(f"On both sides: {', '.join(each['patient'] for each in shared)}.")


def _bands(features: Features) -> Iterator[str]:
    yield "<h2>Betti curves</h2>"
    yield paragraph(
        "From left to right, ever more of an image is filled in, dark pixels first. A Betti curve counts the "
        "separate patches that they form (b0), or the holes that they enclose (b1). Each line is a class's "
        "median, and its band the central 40%. The camera above a figure saves it as SVG."
    )
    ranges = []
    if len(features.dataset.classes) > 1:
        ranges = (tested := differences(features.dataset)).ranges
        yield paragraph(f"{tested}{' Gray marks where they differ.' if ranges else ''}")
    yield '<div class="pair">'
    for channel, dimension in product(Recipe.channels[::-1], (0, 1)):
        found = bands(features.dataset, channel, dimension)
        yield html_chart(with_ranges(found.plot(height=400), found.recipe, ranges), f"{channel}-b{dimension}")
    yield "</div>"


def _map(features: Features, method: Method, contents: _Contents, progress: Progress) -> Iterator[str]:
    found = embed(features.dataset, method, layout="umap" if contents.umap else "pca", progress=progress)
    yield "<h2>Map</h2>"
    reading = f"Each point is one {features.unit}, and near points have similar curves."
    yield html_chart(found.plot(height=560), "map", f"{reading} {neighbourhoods_in_words(features, method)}")


def _runs(features: Features, contents: _Contents) -> Iterator[str]:
    selection = features.dataset.selection

    def belongs(run: Run) -> bool:
        powers = {
            str(each.magnification or ALL).upper().removesuffix("X") for each in (run.selection, selection)
        }
        return len(powers) == 1 or ALL.upper() in powers

    if found := list(filter(belongs, runs_of(entry_for(selection.source)))):
        yield "<h2>Runs</h2>"
    for run in found:
        scores = run.scores
        words = [
            f"{run.settings.title}, trained on {run.created:%Y-%m-%d}.",
            scores.cleaning_warning,
            *scores.sentences,
        ]
        if run.changes(features.table):
            words.append("Its images or labels are not exactly those described above.")
        name = run.name if contents.patients else run.anonymous_name
        yield f"<h3>{escape(name)}</h3>{paragraph(' '.join(filter(None, words)))}"
        yield "".join(
            html_table(each) for each in (scores.table, scores.control_table, scores.class_table) if len(each)
        )
        figure = confusion_figure(run.predictions.matrix(), run.classes, height=220 + 35 * len(run.classes))
        yield html_chart(figure, "confusion")
        yield from _reasons(run, features, contents)
        for other in other_cohorts(run):
            yield f"<h4>On another cohort{escape(f': {other.name}') if contents.patients else ''}</h4>"
            yield paragraph(" ".join(other.sentences)) + html_table(pd.DataFrame(other.table))
            yield html_chart(
                calibration_figure(pd.DataFrame(other.calibration), other.positive),
                "calibration",
                CALIBRATION,
            )
        yield f"<h4>Methods</h4>{paragraph(run.methods)}"


def _reasons(run: Run, features: Features, contents: _Contents) -> Iterator[str]:
    def along_curves(values: np.ndarray, title: str, reading: str) -> str:
        stretches = stretches_of(run.settings.method, run.widths)
        return html_chart(
            along_curves_figure(values, stretches, run.feature_words, title), "reasons", reading
        )

    if run.has_coefficients:
        target = run.scores.positive or run.classes[-1]
        reading = f"A bar above zero: more of that count speaks for {target}."
        yield along_curves(run.coefficients()[target].to_numpy(), "Coefficient", reading)
    elif run.is_explained:
        reading = "The taller a bar, the more the model gained from the count at that threshold."
        yield along_curves(run.mean_of_folds("importance"), "Share of the gain", reading)
    if contents.images and run.is_explained:
        for row in (
            run.matched(features.table).sample(frac=1, random_state=0).drop_duplicates("label")["row"][:2]
        ):
            yield html_chart(explain(run, read_row(features.table, row)).plot(), "evidence")


def _queries(features: Features, method: Method, contents: _Contents) -> Iterator[str]:
    table = features.table
    strips = []
    for row in table.sample(frac=1, random_state=0).drop_duplicates("label").index[:MOST_CLASSES]:
        query = query_from_row(features, row)
        if query.eligible(features, False).any():
            rows = pd.concat([table.loc[[row]], search(features, query, method).table])
            rows["wrong"] = query.mismatches(rows["label"])
            strips.append(_strip(rows.fillna({"label": UNLABELLED}), contents))
    if strips:
        whose = f" from other {patient_noun(table)}s" if table["patient"].count() else ""
        yield "<h2>Sample queries</h2>"
        yield paragraph(f"One image of each class, drawn at random, and its nearest{whose}. {RED_OUTLINE}")
        yield from strips


def _strip(rows: pd.DataFrame, contents: _Contents) -> str:
    jpegs: Sequence[bytes | None] = thumbnails(rows) if contents.images else [None] * len(rows)
    cards = []
    for row, jpeg in zip(rows.to_dict("records"), jpegs, strict=True):
        notes = ["query" if pd.isna(row["distance"]) else f"distance {row['distance']:,.4g}"]
        if contents.patients:
            notes.append(
                row["name"].rpartition("/")[2] if pd.isna(row["patient"]) else f"patient {row['patient']}"
            )
        cards.append((jpeg, row["label"], notes, row["wrong"]))
    return picture_row(cards)


def _settings(features: Features, method: Method, umap: bool) -> Iterator[str]:
    yield "<h2>Methods and versions</h2>"
    tested = features.table["patient"].count() and len(features.dataset.classes) > 1
    count = plural(len(features.table), features.unit)
    cohort = f"The cohort was {count} ({features.dataset.patients_in_words})."
    yield paragraph(
        " ".join(
            [
                cohort,
                *left_out_in_words(features.dataset.left_out),
                recipe_methods(TOPOC),
                TEST if tested else "",
            ]
        )
    )
    layout = (
        f"UMAP has {Umap.neighbours} neighbours, a minimum distance of {Umap.min_distance} and seed 0"
        if umap
        else "the map shows the first two principal components"
    )
    yield paragraph(f"The map and the queries use the recipe {describe(method)}; {layout}.")
    yield paragraph(", ".join(f"{package} {version(package)}" for package in _PACKAGES))
