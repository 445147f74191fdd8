"""What each level of subfolders stands for: class, patient, magnification or split."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, cast, get_args

from histotopo.errors import InputError, require_choice

Role = Literal["class", "patient", "magnification", "split", "ignore"]
ROLES: tuple[Role, ...] = get_args(Role)
Folders = Mapping[tuple[str, ...], int]  # each folder's path below the root, and its number of images

_SPLITS = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
_MAGNIFICATION = re.compile(r"(\d+(?:\.\d+)?) ?[x×]|[x×](\d+(?:\.\d+)?)", re.IGNORECASE)
_PATIENT_WORD = re.compile(
    r"(patient|pat|pt|p|case|subject|subj|slide|wsi|sample|donor)[-_ #]*\d|patient|tcga-", re.IGNORECASE
)
_CLASS_WORD = re.compile(r"(class|label|grade|stage|type|score|gleason)[-_ ]*\w+|\d$", re.IGNORECASE)
_WRAPPER = re.compile(
    r"(all[-_ ]?)?(images?|imgs?|data|dataset|tiles|patches|files|unlabell?ed|png|jpe?g|tiff?)", re.IGNORECASE
)


@dataclass(frozen=True)
class Level:
    names: tuple[str, ...]  # the folder names found at this depth
    role: Role | None  # None: it could be several things

    @property
    def examples(self) -> str:
        return ", ".join(self.names[:3]) + (
            f" and {len(self.names) - 3:,} more" if len(self.names) > 3 else ""
        )


class AmbiguousLevels(InputError):
    def __init__(self, levels: Sequence[Level]) -> None:
        self.levels = tuple(levels)
        listed = "; ".join(f"level {depth} holds {level.examples}" for depth, level in enumerate(levels, 1))
        open_roles = iter(("class", "patient"))
        example = "/".join(level.role or next(open_roles, "ignore") for level in levels)
        super().__init__(
            f"It is ambiguous which folders are the classes: {listed}. "
            f"Name each level ({', '.join(ROLES)}), as in --levels {example}"
        )


def parse_roles(roles: str | Sequence[str]) -> tuple[Role, ...]:
    """
    >>> parse_roles("Patient/class")
    ('patient', 'class')
    """
    parts = re.split(r"[/,\\]", roles.strip("/ ")) if isinstance(roles, str) else roles
    parsed = tuple(part.strip().lower() for part in parts)
    for role in parsed:
        require_choice("folder level", role, ROLES)
        if role != "ignore" and parsed.count(role) > 1:
            raise InputError(f"Only one folder level can be the {role}.")
    return cast(tuple[Role, ...], parsed)


def split_name(folder: str) -> str | None:
    """
    >>> split_name("Train_Images"), split_name("testis")
    ('train', None)
    """
    found = {_SPLITS[word] for word in re.findall(r"[a-z]+", folder.lower()) if word in _SPLITS}
    return found.pop() if len(found) == 1 else None


def magnification_name(text: str) -> str | None:
    """
    >>> magnification_name("x40"), magnification_name("40")
    ('40X', None)
    """
    return f"{match[1] or match[2]}X" if (match := _MAGNIFICATION.fullmatch(text.strip())) else None


def usual_magnification(text: str) -> str:
    """Of text that is known to be a magnification.

    >>> usual_magnification("40.0"), usual_magnification("low")
    ('40X', 'low')
    """
    return magnification_name(text) or magnification_name(f"{text.removesuffix('.0')}x") or text


def read_levels(
    folders: Folders, roles: Sequence[Role] | None = None, guess: bool = True
) -> tuple[Level, ...]:
    """Give each level the role that the user chose, or else the one that its names show.

    The levels go as deep as most images lie. Without `guess`, only names that say what they are
    count: that is for datasets whose file names or table give the rest.
    """
    depths: Counter[int] = Counter()
    for parts, images in folders.items():
        depths[len(parts)] += images if parts else 0
    deepest = max(depths)
    if roles is not None and len(roles) > deepest:
        raise InputError(f"{len(roles)} folder levels were named, but the images lie at most {deepest} deep.")
    usual = max(depths, key=lambda depth: (depths[depth], depth))
    names = [
        tuple(sorted({parts[depth] for parts in folders if len(parts) > depth}))
        for depth in range(max(usual, len(roles or ())))
    ]
    if roles is None:
        return tuple(map(Level, names, _infer(names, guess)))
    return tuple(Level(each, role or "ignore") for each, role in zip_longest(names, roles))


def _infer(levels: list[tuple[str, ...]], guess: bool) -> list[Role | None]:
    roles: list[Role | None] = []
    for names in levels:
        if "split" not in roles and _are_splits(names):
            roles.append("split")
        elif "magnification" not in roles and all(map(magnification_name, names)):
            roles.append("magnification")
        else:
            roles.append(None if guess and len(names) > 1 else "ignore")
    if not guess:
        patients = [
            depth for depth, names in enumerate(levels) if len(names) > 1 and _patient_evidence(names) == 2
        ]
        return ["patient" if [depth] == patients[:1] else role for depth, role in enumerate(roles)]
    undecided = [depth for depth, role in enumerate(roles) if role is None]
    named = [
        depth
        for depth, role in enumerate(roles)
        if role == "ignore" and not _WRAPPER.fullmatch(levels[depth][0])
    ]
    if not undecided and named:
        roles[named[-1]] = "class"  # a dataset of one class
    elif len(undecided) == 1:
        roles[undecided[0]] = "patient" if _patient_evidence(levels[undecided[0]]) == 2 else "class"
    elif len(undecided) == 2:
        upper, lower = (_patient_evidence(levels[depth]) for depth in undecided)
        if upper != lower:
            roles[undecided[0]], roles[undecided[1]] = (
                ("patient", "class") if upper > lower else ("class", "patient")
            )
    return roles


def _are_splits(names: Sequence[str]) -> bool:
    """All of them are, or train and test stand beside a few others, such as `extra`."""
    splits = {split_name(name) for name in names}
    return None not in splits or ("train" in splits and len(splits) > 2)


def _patient_evidence(names: Sequence[str]) -> int:
    """2: the names say "patient". 1: they look like ids. 0: neither."""
    if all(_PATIENT_WORD.match(name) for name in names):
        return 2
    if all(_CLASS_WORD.match(name) for name in names):
        return 0
    # `01_TUMOR` is a numbered class, not an id.
    return int(
        all(re.search(r"\d", name) and not re.fullmatch(r"\d{1,2}[-_ .]+\D{3,}", name) for name in names)
    )
