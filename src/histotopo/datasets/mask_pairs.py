"""Masks that lie among a dataset's images. They are neither images nor a class."""

import re
from pathlib import Path

from histotopo.datasets.file_list import FileList
from histotopo.datasets.selection import Source
from histotopo.datasets.side_inputs import MASK_ENDING, MASK_FOLDER
from histotopo.images.limits import without_suffix

_ENDING, _FOLDER = (
    re.compile(f"{MASK_ENDING}$"),
    re.compile(rf"(?:^|/)(?:\w+[-_ ])?{MASK_FOLDER}(?:[-_ ]\w+)?/"),
)


def without_masks(files: FileList, source: Source) -> tuple[FileList, int]:
    """The images alone, and how many files were taken for masks without being named so by the user.

    Such a file has an image's name, and either an ending such as `_mask` or a folder such as `labels`.
    """
    root, keys = Path(source.path), [without_suffix(name).casefold() for name in files.names]
    own = tuple(
        f"{Path(each).relative_to(root).as_posix().casefold()}/"
        for each in (source.masks, source.cells)
        if each and root in Path(each).parents
    )
    hinted = [bool(_ENDING.search(key) or _FOLDER.search(key)) for key in keys]
    if not (own or any(hinted)):
        return files, 0
    stems = {key.rpartition("/")[2] for key, hint in zip(keys, hinted, strict=True) if not hint}
    paired = [
        hint and not stems.isdisjoint({stem := key.rpartition("/")[2], _ENDING.sub("", stem)})
        for key, hint in zip(keys, hinted, strict=True)
    ]
    if 2 * sum(paired) < sum(hinted) or not all(_is_flat(root / name) for name in _some(files.names, paired)):
        paired = [False] * len(keys)
    kept = [place for place, key in enumerate(keys) if not (paired[place] or key.startswith(own))]
    images = FileList([files.names[at] for at in kept], [files.stamps[at] for at in kept], files.skipped)
    return (images, 0 if source.masks else sum(paired)) if kept else (files, 0)


def _some(names: list[str], chosen: list[bool]) -> list[str]:
    return [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen][:3]


def _is_flat(path: Path) -> bool:
    """A mask is made of areas of one value, and a photograph is not. A class can be called `label_0`."""
    import numpy as np
    from PIL import Image

    try:
        with Image.open(path) as image:
            values = np.asarray(image)
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
    return bool((values[1:] == values[:-1]).mean() > 0.6)
