"""Whether the classes differ."""

from collections.abc import Sequence

from histotopo.api.exploring import features_for
from histotopo.datasets.dataset import Dataset
from histotopo.features.presets import get_method
from histotopo.progress import Progress
from histotopo.studies import differences as testing
from histotopo.topology.blocks import Method


def differences(
    data: Dataset,
    recipe: str | Method = "topoc",
    *,
    by: str = "label",
    classes: Sequence[str] = (),
    progress: Progress | None = None,
) -> testing.Differences:
    """Test whether the classes' curves differ, with patients as the unit.

    There is one p-value for all the recipe's curves and thresholds. It does not allow for trying several
    recipes, so choose the recipe before you look.

    Parameters
    ----------
    data : Dataset
    recipe : str or Recipe
    by : str
        A column of classes, or of numbers such as an age.
    classes : list of str, optional
        Compare only these.
    progress : callable, optional

    Returns
    -------
    Differences
        `sentence` is the answer in words. `effect` is the largest difference, in standard deviations between
        patients, with its `interval`. `ranges`, or `table`, lists the thresholds where the classes differ.
        Without patient or slide ids, `p` and `effect` are None.

    Examples
    --------
    >>> import histotopo as ht
    >>> ht.differences(ht.open_dataset("demo", magnification="20X"), "robust").p < 0.05
    True
    """
    features = features_for(data, method := get_method(recipe), progress)
    return testing.differences(features, method, by, [classes] if isinstance(classes, str) else classes)
