"""What the model cards of pathology's foundation models say about loading them."""

import json
from pathlib import Path
from typing import Any

from histotopo.errors import InputError

SWIGLU = {"mlp_layer": "SwiGLUPacked", "act_layer": "SiLU"}
LAYER_SCALE = {"init_values": 1e-5}
_H_OPTIMUS = LAYER_SCALE | {
    "dynamic_img_size": False,
    "mean": [0.707223, 0.578729, 0.703617],
    "std": [0.211883, 0.230117, 0.177517],
}
_CARDS: dict[str, dict[str, Any]] = {
    "MahmoodLab/UNI": LAYER_SCALE | {"dynamic_img_size": True},
    "paige-ai/Virchow": SWIGLU,
    "paige-ai/Virchow2": SWIGLU,
    "bioptimus/H-optimus-0": _H_OPTIMUS,
    "bioptimus/H-optimus-1": _H_OPTIMUS,
}


def as_on_its_card(name: str, checkpoint: str | None, given: str | None) -> tuple[str, str]:
    """A backbone's name for timm, and its options: its card's, then those beside its weights, then the
    user's."""
    options: dict[str, Any] = {}
    for repository, card in _CARDS.items():
        if Path(name.partition(":")[2] or name).name.lower() == Path(repository).name.lower():
            name, options = name if ":" in name else f"hf-hub:{repository}", dict(card)
    if checkpoint and (config := Path(checkpoint).expanduser().with_name("config.json")).is_file():
        stated = _object(config.read_bytes(), str(config))
        if stated.get("architecture") == name.partition(".")[0]:
            own = stated.get("pretrained_cfg", stated)
            options |= stated.get("model_args", {}) | {key: own[key] for key in ("mean", "std") if key in own}
            options |= {"global_pool": stated["global_pool"]} if "global_pool" in stated else {}
    options |= _object(given, "The backbone's options") if given else {}
    return name, json.dumps(options, sort_keys=True) if options else ""


def _object(text: str | bytes, what: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(f'{what} must be JSON, such as {{"init_values": 1e-5}}.') from error
