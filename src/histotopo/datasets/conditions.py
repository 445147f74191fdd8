"""A table's text as numbers, and conditions on its columns, such as "site=A" or "age>60"."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from histotopo.datasets.patients import id_key
from histotopo.errors import InputError

NO_VALUE = ("na", "n/a", "n.a.", "<na>", "nan", "null", "?")
# As clinical tables say it; the last are TCGA's. In a column of labels, "unknown" can be a class.
NOT_KNOWN = (
    *(*NO_VALUE, "unknown", "not available", "not reported", "--", "'--"),
    *("[unknown]", "[not available]", "[not applicable]", "[not evaluated]"),
)
_MOST_GRADES = 8  # numbers that can be classes beside words, as in 6, 7, 8, 9, 10 and benign
_NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?"
_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Condition(NamedTuple):
    column: str
    sign: str
    value: str


def as_numbers(texts: pd.Series, name: str) -> pd.Series:
    """Decimal commas count. Raises InputError, naming a value, if the column is not plainly numbers."""
    values = pd.Series(texts.dropna().unique(), dtype="str")
    values = values[~values.str.casefold().isin([*NOT_KNOWN, "-"])]
    plain = values.str.replace("−", "-")
    if len(odd := values[~plain.str.fullmatch(_NUMBER)]):
        raise InputError(f"The column {name} is not all numbers: it holds {odd.iloc[0]}.")
    commas = plain[plain.str.contains(",")]
    if len(commas) and commas.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all():
        raise InputError(
            f"In the column {name}, the comma in {commas.iloc[0]} could mark decimals or thousands. Write a "
            "point for decimals, and nothing for thousands."
        )
    return texts.map(dict(zip(values, plain.str.replace(",", ".").astype(float), strict=True))).astype(float)


def typed(texts: pd.Series) -> pd.Series:
    """As numbers, if that is what they all are. Ids such as 007 stay text."""
    try:
        numbers = as_numbers(texts, "")
    except InputError:
        return texts
    return texts if not numbers.count() or texts.str.match(r"0\d").any() else numbers


def require_one_kind(texts: pd.Series) -> None:
    """One cell such as >89 would turn a column of ages into as many classes."""
    numbers = pd.Series(texts.dropna().unique(), dtype="str").str.fullmatch(_NUMBER)
    if numbers.sum() > max(_MOST_GRADES, len(numbers) / 2):
        as_numbers(texts, str(texts.name))


def parse_condition(text: str, columns: Sequence[str]) -> Condition:
    """
    >>> parse_condition("Age >= 60", ["site", "age"])
    Condition(column='age', sign='>=', value='60')
    """
    for name in sorted(columns, key=lambda name: (len(name), text.strip().startswith(name)), reverse=True):
        if match := re.fullmatch(rf"\s*{re.escape(name)}\s*(>=|<=|!=|[=<>])\s*(.*?)\s*", text, re.IGNORECASE):
            return Condition(name, match[1], match[2])
    raise InputError(
        f"{text!r} is no condition on any of the columns ({', '.join(columns)}). Write one as label=tumour "
        "or age>60."
    )


def holding(conditions: Sequence[Condition], columns: Mapping[str, pd.Series], rows: int) -> np.ndarray:
    """The rows that meet them all; but of several values wanted of one column with "=", any will do."""
    met: dict[object, np.ndarray] = {}
    for condition in conditions:
        key = condition.column if condition.sign == "=" else condition
        met[key] = _meets(columns[condition.column], condition).to_numpy() | met.get(key, False)
    return np.logical_and.reduce([np.ones(rows, bool), *met.values()])


def has_value(texts: pd.Series, condition: Condition) -> bool:
    """Whether any row has the value that an "=" or "!=" names."""
    return bool(_meets(texts, condition._replace(sign="=")).any())


def _meets(texts: pd.Series, condition: Condition) -> pd.Series:
    name, sign, value = condition
    number = float(value.replace(",", ".")) if re.fullmatch(_NUMBER, value) else None
    if sign in _ORDERS:
        if number is None:
            raise InputError(f"{name}{sign}{value} compares with {value!r}, which is not a number.")
        return _ORDERS[sign](as_numbers(texts, name), number)
    equal = texts == value
    if number is not None:
        equal |= typed(texts) == number
    if not equal.any():
        key = id_key if name == "patient" else str.casefold
        equal = texts.isin([text for text in texts.dropna().unique() if key(text) == key(value)])
    return equal if sign == "=" else ~equal & texts.notna()
