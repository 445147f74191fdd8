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

from histotopo.errors import InputError
from histotopo.evaluation.classification import TITLES
from histotopo.evaluation.intervals import score_table
from histotopo.features.bands import class_bands
from histotopo.features.extraction import extract
from histotopo.features.methods import Method, blocks_of
from histotopo.features.presets import TOPOC, describe
from histotopo.features.previews import thumbnails
from histotopo.features.store import Features
from histotopo.figures.counts import counts_figure
from histotopo.figures.curves import MOST_CLASSES, bands_figure
from histotopo.figures.documents import RED_OUTLINE, document, html_chart, html_table, paragraph, picture_row
from histotopo.figures.maps import map_figure
from histotopo.figures.scores import confusion_figure
from histotopo.figures.style import UNLABELLED, Colours, colours_for, plural
from histotopo.files import atomically
from histotopo.models.settings import Training
from histotopo.progress import Progress, silent
from histotopo.search.layout import (
    FEWEST_FOR_UMAP,
    Umap,
    mapped_rows,
    pca_layout,
    umap_layout,
)
from histotopo.search.mixing import mixing_in_words
from histotopo.search.query import query_from_row, search
from histotopo.studies.audit import FINDINGS, audit
from histotopo.topology.recipe import Recipe
from histotopo.workspace.registry import Entry, Selection, entry_for
from histotopo.workspace.runs import Run, list_runs

_PACKAGES = ("histotopo", "numpy", "numba", "pillow", "scikit-learn", "umap-learn", "plotly")


@dataclass(frozen=True)
class Contents:
    images: bool = False
    patients: bool = False  # their ids, and file names, which often hold them
    umap: bool = True


def write_report(
    selection: Selection, method: Method, contents: Contents, out: Path, progress: Progress = silent
) -> None:
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"Cannot write {out}: it must be a file whose name ends in .html.")
    whole, entry = selection.source.open(), entry_for(selection.source)
    dataset = selection.of(whole)
    out.parent.mkdir(parents=True, exist_ok=True)
    features = Features(extract(dataset, [TOPOC, method], progress))
    colours = colours_for(whole.select(task=selection.task).classes)
    title = " · ".join(filter(None, (entry.name, selection.magnification, *selection.where)))
    parts = [
        *_dataset(features, colours, contents),
        *_bands(features, colours),
        *_map(features, method, colours, contents, progress),
        *_runs(entry, selection, features),
        *_queries(features, method, contents),
        *_settings(method),
    ]
    with atomically(out) as draft:
        draft.write_text(document(title, parts, get_plotlyjs()), "utf-8")


def _dataset(features: Features, colours: Colours, contents: Contents) -> Iterator[str]:
    dataset, table = features.dataset, features.table
    patients = (
        plural(table["patient"].nunique(), "patient") if table["patient"].count() else "patients unknown"
    )
    yield "<h2>Dataset</h2>"
    yield paragraph(
        f"{dataset.layout}: {plural(len(table), 'image')}, {patients}, "
        f"{plural(len(dataset.skipped), 'skipped file')}."
    )
    by_class = (
        table.fillna({"label": UNLABELLED}).groupby("label")["patient"].agg(Images="size", Patients="nunique")
    )
    yield html_table(by_class.rename_axis("Class").reset_index())
    if contents.patients and table["patient"].count():
        yield html_chart(counts_figure(table, "patient", "Patient", colours), "patients")
    found = audit(features)
    yield "<h2>Audit</h2>"
    yield html_table(
        pd.DataFrame(
            [(title, found.counts.get(name, 0)) for name, (title, _) in FINDINGS.items()],
            columns=["Check", "Found"],
        )
    )
    if contents.patients and (shared := found.facts["patients_on_both_sides"]):
        yield paragraph(f"On both sides: {', '.join(each['patient'] for each in shared)}.")


def _bands(features: Features, colours: Colours) -> Iterator[str]:
    table = features.table.fillna({"label": UNLABELLED})
    classes = features.dataset.classes[:MOST_CLASSES] or [UNLABELLED]
    yield "<h2>Betti curves</h2>"
    yield paragraph(
        "From left to right, ever more of an image is filled in, dark pixels first. A Betti curve counts the "
        "separate patches that they form (b0), or the holes that they enclose (b1). Each line is a class's "
        "median, and its band the central 40%. The camera above a figure saves it as SVG."
    )
    yield '<div class="pair">'
    for channel, dimension in product(("gray", "red", "green", "blue"), (0, 1)):
        recipe = Recipe((channel,), (dimension,))  # type: ignore[arg-type]
        yield html_chart(
            bands_figure(class_bands(features.vectors(recipe), table, classes), recipe, colours, height=400),
            f"{channel}-b{dimension}",
        )
    yield "</div>"


def _map(
    features: Features, method: Method, colours: Colours, contents: Contents, progress: Progress
) -> Iterator[str]:
    umap = contents.umap and len(features.table) >= FEWEST_FOR_UMAP
    layout = umap_layout(features, method, Umap(), progress) if umap else pca_layout(features, method)
    labels = features.table["label"].iloc[mapped_rows(features)].fillna(UNLABELLED)
    yield "<h2>Map</h2>"
    reading = (
        f"Each point is an image, and near points have similar curves. {mixing_in_words(features, method)}"
    )
    yield html_chart(map_figure(layout, labels, colours, "UMAP" if umap else "PCA", 560), "map", reading)


def _runs(entry: Entry, selection: Selection, features: Features) -> Iterator[str]:
    def belongs(run: Run) -> bool:
        powers = {
            str(each.magnification or "all").upper().removesuffix("X") for each in (run.selection, selection)
        }
        return entry.owns(run.selection.source) and (len(powers) == 1 or "ALL" in powers)

    found = list(filter(belongs, list_runs()[0]))
    yield "<h2>Runs</h2>" + ("" if found else paragraph("No model has been trained on this dataset."))
    for run in found:
        record, scores = run.record, run.record["scores"]
        settings = Training.from_json(record["settings"])
        words = [
            f"{settings.title}, seed {settings.seed}, {record['created'][:10]},",
            f"on the {record['refit']['device']}.",
            f"Images: {record['data']['images']:,}, magnification {run.selection.magnification or 'any'}.",
            f"Split: {record['split']['description']}. Intervals resample {scores['resampled']}.",
            *record["split"]["notes"],
        ]
        if record["data"]["fingerprint"] != features.labelling:
            words.append("Its images or labels are not exactly those described above.")
        yield f"<h3>{escape(run.name)}</h3>{paragraph(' '.join(words))}"
        yield html_table(score_table(scores, TITLES, scores["chance"], record["controls"]))
        figure = confusion_figure(
            np.array(scores["confusion"]), record["classes"], height=220 + 35 * len(record["classes"])
        )
        yield html_chart(
            figure, "confusion", ", ".join(f"{name} {each}" for name, each in record["versions"].items())
        )


def _queries(features: Features, method: Method, contents: Contents) -> Iterator[str]:
    table = features.table
    yield "<h2>Sample queries</h2>"
    yield paragraph(
        f"One image of each class, drawn at random, and its nearest from other patients. {RED_OUTLINE}"
    )
    for row in table.sample(frac=1, random_state=0).drop_duplicates("label").index[:MOST_CLASSES]:
        query = query_from_row(features, row)
        if query.eligible(table, False).any():
            rows = pd.concat([table.loc[[row]], search(features, query, method).table])
            rows["wrong"] = query.mismatches(rows["label"])
            yield _strip(rows.fillna({"label": UNLABELLED}), contents)


def _strip(rows: pd.DataFrame, contents: Contents) -> str:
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


def _settings(method: Method) -> Iterator[str]:
    yield "<h2>Settings and versions</h2>"
    yield paragraph(
        f"The map and the queries use the recipe {describe(method)}; UMAP has {Umap.neighbours} "
        f"neighbours, a minimum distance of {Umap.min_distance} and seed 0."
    )
    for block in blocks_of(method):
        yield paragraph(
            "; ".join(f"{name}: {value}" for name, value in vars(block).items() if name != "weights")
        )
    yield paragraph(", ".join(f"{package} {version(package)}" for package in _PACKAGES))
