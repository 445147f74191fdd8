"""Who may be whose neighbour. Searches, evaluations and the weighing of blocks all ask here."""

from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.evaluation.groups import codes
from histotopo.features.store import Features

ANY = -1


class Identities(NamedTuple):
    """For some images, numbers that stand for their patient, their picture and their magnification."""

    patient: np.ndarray
    picture: np.ndarray  # which copies share
    magnification: np.ndarray

    def take(self, rows: Any) -> "Identities":
        return Identities(*(each[rows] for each in self))


@cached(LRUCache(8), lambda features: features.labelling, lock=Lock())
def identities(features: Features) -> Identities:
    table = features.table
    return Identities(
        codes(table["patient"]), features.copies, pd.factorize(table["magnification"].fillna(""))[0]
    )


def may_be_neighbours(queries: Identities, candidates: Identities, own_patient: bool = False) -> np.ndarray:
    """(queries, candidates). A neighbour has the query's magnification, is no copy of it, and is another
    patient's unless `own_patient`. A query's ANY rules nothing out."""
    allowed = queries.picture[:, None] != candidates.picture
    allowed &= (queries.magnification[:, None] == candidates.magnification) | (
        queries.magnification[:, None] == ANY
    )
    if not own_patient:
        allowed &= queries.patient[:, None] != candidates.patient
    return allowed
