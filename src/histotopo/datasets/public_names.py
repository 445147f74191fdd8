"""Public datasets whose file names say everything, whatever folders a re-upload puts them in."""

import re
from typing import NamedTuple

BREAKHIS = "BreaKHis"
KATHER = "Kather 2016"
UBC_TILES = "UBC-OCEAN tiles"
UBC_CLASSES = {"CC", "EC", "HGSC", "LGSC", "MC"}

_SUBTYPES = {
    "A": "adenosis",
    "F": "fibroadenoma",
    "PT": "phyllodes tumor",
    "TA": "tubular adenoma",
    "DC": "ductal carcinoma",
    "LC": "lobular carcinoma",
    "MC": "mucinous carcinoma",
    "PC": "papillary carcinoma",
}
_BREAKHIS = re.compile(
    rf"(SOB_([BM])_({'|'.join(_SUBTYPES)})[-_]1[45]-(\d+)[A-Z]*-(40|100|200|400)X?-\d+)[^/]*$", re.IGNORECASE
)
_KATHER = re.compile(r"CRC-Prim-HE-(\d+)[^/]*$", re.IGNORECASE)


class BreakhisName(NamedTuple):
    id: str  # the official name, without any prefix or suffix
    label: str
    subtype: str
    patient: str
    magnification: str


def parse_breakhis(name: str) -> BreakhisName | None:
    """Slides 22549AB and 22549CD are probably one person's, so the patient is the digits alone.

    >>> parse_breakhis("train/SOB_B_A-14-22549AB-100-001.png")[1:]
    ('benign', 'adenosis', '22549', '100X')
    """
    if not (match := _BREAKHIS.search(name)):
        return None
    official, kind, subtype, patient, power = (part.upper() for part in match.groups())
    return BreakhisName(
        official, "benign" if kind == "B" else "malignant", _SUBTYPES[subtype], patient, f"{power}X"
    )


def kather_slide(name: str) -> str | None:
    return match[1] if (match := _KATHER.search(name)) else None
