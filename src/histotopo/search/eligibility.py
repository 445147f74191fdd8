"""Who may be whose neighbour. Searches, evaluations and the weighing of blocks all ask here."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histotopo.evaluation.groups import codes
from histotopo.features.store import Features
from histotopo.topology.compiling import compiled_when_called

ANY = -1


class Identities(NamedTuple):
    """For some images, numbers that stand for their patient, their picture and their magnification."""

    patient: np.ndarray
    picture: np.ndarray  # which copies share
    magnification: np.ndarray

    def take(self, rows: Any) -> "Identities":
        return Identities(*(each[rows] for each in self))


def identities(features: Features) -> Identities:
    table, memo = features.table, features.rows.memo
    if "identities" not in memo:
        powers = pd.factorize(table["magnification"], use_na_sentinel=False)[0]
        memo["identities"] = Identities(codes(table["patient"]), features.copies, powers)
    return memo["identities"]


def may_be_neighbours(queries: Identities, candidates: Identities, own_patient: bool = False) -> np.ndarray:
    """(queries, candidates). A neighbour has the query's magnification, is no copy of it, and is another
    patient's unless `own_patient`. A query's ANY rules nothing out."""
    return _allowed(np.array(queries, np.int32), np.array(candidates, np.int32), own_patient)


@compiled_when_called()
def _allowed(queries: np.ndarray, candidates: np.ndarray, own_patient: bool) -> np.ndarray:
    allowed = np.empty((queries.shape[1], candidates.shape[1]), np.bool_)
    patients, pictures, powers = candidates[0], candidates[1], candidates[2]
    for row in range(len(allowed)):
        patient, picture, power, out = queries[0, row], queries[1, row], queries[2, row], allowed[row]
        for at in range(np.uint64(len(out))):
            at_its_power = (powers[at] == power) | (power == ANY)
            out[at] = (pictures[at] != picture) & at_its_power & (own_patient | (patients[at] != patient))
    return allowed


@compiled_when_called()
def counts_by_class(allowed: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(queries, classes), given which candidates are `members` of each class."""
    counts = np.zeros((len(allowed), len(members)), np.int64)
    for row in range(len(allowed)):
        for index in range(len(members)):
            mask, own, total = allowed[row], members[index], np.int32(0)
            for at in range(np.uint64(len(mask))):
                total = np.int32(total + (mask[at] & own[at]))
            counts[row, index] = total
    return counts
