"""Which class sensitivity and specificity are of."""

import re
from collections.abc import Sequence

from histotopo.errors import require_choice

_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"), ("neg", "pos"))
_DISEASE = (
    r"(?:malignan\w+|tumou?r\w*|cancer\w*|neoplas\w+|metasta\w+|dysplas\w+|invasive|abnormal|atypical|diseased?"
    r"|\w*(?:carcinoma|sarcoma|melanoma|lymphoma|blastoma|glioma)|idc|ilc|dcis)"
)
_HEALTHY = rf"(?:benign|normal|healthy|(?:no|non|not) ?{_DISEASE}|{_DISEASE} free)(?: tissue)?"


def positive_class(classes: Sequence[str], named: str | None = None) -> int | None:
    """The one that is `named`. Otherwise a guess, only where two classes' names leave no doubt.

    >>> [positive_class(each) for each in (["cancer", "no cancer"], ["0", "1"], ["grade 1", "grade 3"])]
    [0, 1, None]
    """
    if named is not None:
        alike = [each for each in classes if each.casefold() == named.strip().casefold()]
        named = alike[0] if len(alike) == 1 else named
        require_choice("positive class", named, classes)
        return list(classes).index(named)
    if len(classes) != 2:
        return None
    # Folders are often numbered, as in 01_TUMOR.
    names = [
        " ".join(re.findall(r"[^\W_]+", re.sub(r"^\d+[\W_]+(?=\D)", "", each.casefold()))) for each in classes
    ]
    for index in (0, 1):
        own, other = names[index], names[1 - index]
        ill = re.search(rf"\b{_DISEASE}\b", own) and not re.fullmatch(_HEALTHY, own) and "benign" not in own
        if (other, own) in _PAIRS or (ill and re.fullmatch(_HEALTHY, other)):
            return index
    return None
