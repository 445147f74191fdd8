"""A table with a row for each patient, joined to their images."""

from pathlib import Path

import pandas as pd

from histotopo.datasets.columns import read_table
from histotopo.datasets.conditions import NOT_KNOWN
from histotopo.datasets.labels import EXTRA, tidied
from histotopo.datasets.patients import barcodes, id_key
from histotopo.errors import InputError


def join_clinical(table: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """The table with the clinical one's columns, and notes on who was not matched.

    Images that have no labels take them from a column that is named as labels are.
    """
    if not table["patient"].count():
        raise InputError(f"{path.name} cannot be joined, because this dataset's patients are unknown.")
    clinical = read_table(path, key="patient")
    ids = clinical.rows[clinical.columns["patient"]].dropna()
    ids = ids[~ids.str.casefold().isin(NOT_KNOWN) | ids.isin(table["patient"])]
    facts = clinical.rows.loc[ids.index].drop(columns=ids.name)
    roles = ["label" if name == clinical.columns.get("label") else EXTRA + name for name in facts]
    facts = tidied(facts.set_axis(roles, axis=1)).set_axis(facts.columns, axis=1)
    by_patient = facts.groupby(barcodes(ids).fillna(ids).map(id_key))
    disputed = (by_patient.nunique() > 1).stack()
    if disputed.any():
        patient, column = disputed.idxmax()
        raise InputError(f"{path.name} has several rows for patient {patient}, and they differ in {column}.")
    keys = table["patient"].map({text: id_key(text) for text in table["patient"].dropna().unique()})
    rows = by_patient.first()
    if not keys.isin(rows.index).any():
        raise InputError(
            f"The column {ids.name} of {path.name} names none of the patients (its first is "
            f"{next(iter(ids), 'empty')}; the dataset's is {table['patient'].dropna().iloc[0]})."
        )
    joined = rows.reindex(keys).set_axis(table.index)
    if not table["label"].count() and (labels := clinical.columns.get("label")):
        table = table.assign(label=joined[labels])
    joined.columns = [EXTRA + (f"{name} (clinical)" if EXTRA + name in table else name) for name in joined]
    unmatched = {
        "Patients without a row in the clinical table": keys[~keys.isin(rows.index)].nunique(),
        "Rows of the clinical table without an image": len(rows.index.difference(keys.dropna())),
    }
    return table.join(joined), [f"{what}: {count:,}." for what, count in unmatched.items() if count]
