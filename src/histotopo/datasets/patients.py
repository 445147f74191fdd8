"""Who is who: one id for one person, however it is spelt, and whether it is a person's id at all."""

import re

import pandas as pd

from histotopo.datasets.public_names import kather_slide, parse_breakhis

STAND_IN = "patient_is_slide"  # a table's column: the patient is unknown, and the slide takes their place
_BARCODE = r"(?i)(TCGA[-_.][A-Z0-9]{2}[-_.][A-Z0-9]{4})(?![A-Z0-9])"


def id_key(text: str) -> str:
    """What two spellings of one id share.

    >>> id_key("P-03") == id_key("p3"), id_key("3.0") == id_key("003"), id_key("1-12") == id_key("11-2")
    (True, True, False)
    """
    words = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d+)\.0$", r"\1", text).casefold())
    return " ".join(word.lstrip("0") or "0" for word in words) or text


def barcodes(texts: pd.Series) -> pd.Series:
    """The part of a TCGA barcode that names the patient; missing where a text has none."""
    places, distinct = pd.factorize(texts[texts.str.contains("tcga", case=False, regex=False)])
    found = pd.Series(distinct, dtype="str").str.extract(_BARCODE)[0].str.upper()
    rows = texts.index[texts.str.contains("tcga", case=False, regex=False)]
    return found.str.replace(r"[_.]", "-", regex=True).iloc[places].set_axis(rows).reindex(texts.index)


def with_one_id_each(table: pd.DataFrame) -> pd.DataFrame:
    """Give each person the commonest spelling of their id. A barcode names a patient who is not stated."""
    patients = table["patient"].astype("str")
    stand_in = table[STAND_IN].astype(bool) if STAND_IN in table else pd.Series(False, table.index)
    named = barcodes(patients).fillna(barcodes(table["name"][patients.isna() | stand_in]))
    patients, stand_in = named.fillna(patients).astype("str"), stand_in & named.isna() & patients.notna()
    spellings = patients.value_counts().sort_index().sort_values(kind="stable").index
    commonest = {id_key(text): text for text in spellings}
    if len(commonest) < len(spellings):
        patients = patients.map({text: commonest[id_key(text)] for text in spellings}).astype("str")
    table = table.assign(patient=patients).drop(columns=STAND_IN, errors="ignore")
    return table.assign(**{STAND_IN: stand_in}) if stand_in.any() else table


def patient_noun(table: pd.DataFrame) -> str:
    """What the ids in the column `patient` are: "patient", or "slide" where any only stands in for one."""
    return "slide" if STAND_IN in table and table[STAND_IN].any() else "patient"


def public_id(name: str) -> str | None:
    """The patient that a file's name tells in any dataset: BreaKHis's, Kather's, or a TCGA barcode."""
    if parsed := parse_breakhis(name):
        return f"BreaKHis {parsed.patient}"
    if slide := kather_slide(name):
        return f"Kather {id_key(slide)}"
    return re.sub("[_.]", "-", match[1].upper()) if (match := re.search(_BARCODE, name)) else None


def known_to(ours: pd.DataFrame, theirs: pd.DataFrame, same_ids: bool = False) -> pd.Series:
    """For each row of another dataset's table, the id that its patient has in ours; missing if they have
    none.

    Many datasets have a patient 3, so equal ids are one person only if they are public ones, or with
    `same_ids`.
    """
    people = ours.dropna(subset="patient").drop_duplicates("patient")
    ids = {
        _public(name, patient): patient
        for name, patient in zip(people["name"], people["patient"], strict=True)
    }
    ids.pop(None, None)
    rows = zip(theirs["name"], theirs["patient"].fillna(""), strict=True)
    found = pd.Series([ids.get(_public(*row)) for row in rows] if ids else None, theirs.index, "str")
    if same_ids:
        by_key = {id_key(patient): patient for patient in people["patient"]}
        found = found.fillna(theirs["patient"].dropna().map(lambda text: by_key.get(id_key(text))))
    return found


def collections_of(table: pd.DataFrame) -> pd.Series:
    """For each row, the public collection that has its patient, such as "TCGA"; or missing."""
    ids = map(_public, table["name"], table["patient"].fillna(""))
    return pd.Series([each and re.split("[ -]", each)[0] for each in ids], table.index, "str")


def _public(name: str, patient: str) -> str | None:
    return public_id(patient) or public_id(name)
