"""Converts the contents of a model file of an earlier format to the current format."""

from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent.images.image import GREY, RGB

_RENAMED_STATE_KEYS = {
    "sharpness": "inverse_temperature",
    "shares": "variance_fractions",
    "rates": "accuracies",
}


def list_format_1_default_parts(colour: bool, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the config entries of the parts that `default` stood for in model format 1."""
    rotation, channels = parameters.get("rotation", False), parameters.get("channels", "auto")
    parts: list[tuple[str, dict[str, Any]]] = [
        ("levels", {}),
        ("shells", {}),
        ("derivatives", {"signed": True, "rotation": rotation}),
        ("derivatives", {"scale": 2, "rotation": rotation}),
        ("derivatives", {"channels": "log-grey", "rotation": True}),
        ("derivatives", {"channels": "log-grey", "scale": 2, "signed": True, "rotation": True}),
        ("derivatives", {"channels": "log-grey", "scale": 4, "signed": True, "rotation": True}),
        ("patterns", {"rotation": rotation}),
        ("patterns", {"scale": 2, "rotation": rotation}),
    ]
    if channels == "rgb" or (colour and channels == "auto"):
        parts += [
            ("tint", {}),
            ("levels", {"channels": "red-green,yellow-blue"}),
            ("covariance", {"rotation": rotation}),
            ("covariance", {"scale": 2, "rotation": True}),
        ]
    normalize = {"normalize": parameters.get("normalize", False)}
    return [{name: values | normalize} for name, values in parts]


def migrate_format_1(recipe: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Update the recipe and arrays of format 1, in place, to format 2."""
    plan, training = recipe["plan"], recipe["training"]
    colour = plan.pop("colour")
    # The grid and the central square of format 1 left out parts of an image.
    plan["tiled"] = plan["sampling"]["placement"] == "centre"
    if plan["sampling"]["placement"] in ("stride", "centre"):
        plan["sampling"]["placement"] = "cover"
    plan["channels"] = training["channels"] = list(RGB if colour else GREY)
    plan["mirrored_side"] = 0
    plan.setdefault("depth", None)
    plan.setdefault("span", None)
    descriptors: list[dict[str, Any]] = []
    for entry in recipe["descriptors"]:
        is_default = "default" in entry
        descriptors += (
            list_format_1_default_parts(colour, entry["default"]) if is_default else [entry]
        )
    recipe.update(format=2, descriptors=descriptors, read_options={}, plugins=[])
    for name in list(arrays):
        step, _, key = name.partition("/")
        arrays[f"{step}/{_RENAMED_STATE_KEYS.get(key, key)}"] = arrays.pop(name)
    classifier_index = len(recipe["transforms"])
    arrays[f"{classifier_index}/feature_count"] = np.array(
        [len(arrays[f"{classifier_index}/centre"])]
    )
    arrays[f"{classifier_index}/class_count"] = np.array([len(recipe["classes"])])
    arrays["training/digests"] = np.empty(0, np.uint64)
