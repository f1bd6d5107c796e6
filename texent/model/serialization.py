"""The model file: a zip of `recipe.json` and NumPy arrays, which runs no code when it is read.

Methods are stored under their names and parameters in configs. The arrays of the i-th transform
are `i/KEY.npy`, and those of the classifier follow.
"""

import io
import json
import logging
import os
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent._utils.files import StrPath, check_replaceable, open_atomic
from texent._utils.registry import Plugin, Registry
from texent.descriptors.base import Concat, Descriptor, list_members
from texent.descriptors.external import FunctionDescriptor, get_object_name
from texent.descriptors.registry import DESCRIPTORS, create_descriptor, find_descriptor_plugin
from texent.extraction.plan import ExtractionPlan
from texent.images.readers import ReadOptions
from texent.images.windows import Sampling
from texent.learning.base import Classifier, State, Transform
from texent.learning.external import PluginClassifier
from texent.learning.pipeline import FittedPipeline
from texent.learning.registry import CLASSIFIERS, TRANSFORMS, create_classifier
from texent.model.migration import migrate_format_1
from texent.model.model import Model

MODEL_FORMAT = 2

type _Method = Descriptor | Transform | Classifier


def _serialize_plan(plan: ExtractionPlan) -> dict[str, Any]:
    return {
        "sampling": plan.sampling.get_config_parameters(),
        "shape": plan.shape,
        "tiled": plan.tiled,
        "mirrored_side": plan.mirrored_side,
        "crop": plan.crop,
        "channels": plan.channels,
        "masked": plan.masked,
        "area": plan.area,
        "range": plan.range,
        "depth": plan.depth,
        "span": plan.span,
    }


def _parse_plan(stored: dict[str, Any]) -> ExtractionPlan:
    return ExtractionPlan(
        sampling=Sampling.from_mapping(stored["sampling"]),
        shape=stored["shape"] and tuple(stored["shape"]),
        tiled=stored["tiled"],
        mirrored_side=stored["mirrored_side"],
        crop=stored["crop"],
        channels=tuple(stored["channels"]),
        masked=stored["masked"],
        area=stored["area"],
        range=stored["range"],
        depth=stored["depth"],
        span=stored["span"],
    )


def _find_plugin(method: _Method) -> Plugin | None:
    """Return the entry point of a third-party method, or None for a built-in one."""
    registries: list[Registry[Any]] = [DESCRIPTORS, TRANSFORMS, CLASSIFIERS]
    if any(type(method) in registry.builtins.values() for registry in registries):
        return None
    plugin = None
    if isinstance(method, Descriptor):
        plugin = find_descriptor_plugin(method)
    elif isinstance(method, Classifier):
        target = method.factory if isinstance(method, PluginClassifier) else type(method)
        plugin = CLASSIFIERS.find_plugin(target)
    if plugin and method.has_plain_parameters():
        return plugin
    code = method.function if isinstance(method, FunctionDescriptor) else method
    raise TexentError(
        f"a model file holds no code, so it cannot store "
        f"{get_object_name(getattr(code, 'estimator', code))}. Register it in an installed package "
        "as a texent.descriptors or texent.classifiers entry point and pass its name, or train "
        "without `out` and store the model with pickle."
    )


def _serialize_method(method: _Method) -> dict[str, Any]:
    plugin = _find_plugin(method)
    return {plugin.name if plugin else method.name: method.get_config_parameters()}


def list_plugins(methods: Iterable[_Method]) -> list[dict[str, str]]:
    """Return the plug-ins among `methods`, or raise an error if one cannot be stored."""
    leaves = [x for m in methods for x in (list_members(m) if isinstance(m, Descriptor) else [m])]
    plugins = dict.fromkeys(plugin[:3] for plugin in map(_find_plugin, leaves) if plugin)
    return [
        {"name": name, "package": package, "version": version} for name, package, version in plugins
    ]


def _is_model_file(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "recipe.json" in archive.namelist()
    return False


def check_model_path(path: Path) -> None:
    """Raise an error unless `path` is writable, and is either new or an earlier model."""
    check_replaceable(path, _is_model_file, "exists and is not a texent model")


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path`."""
    check_model_path(path)
    pipeline, parts = model.pipeline, model.descriptor.members
    transforms = [transform for transform, _ in pipeline.steps]
    recipe = {
        "format": MODEL_FORMAT,
        "plugins": list_plugins([*transforms, *parts, pipeline.classifier]),
        "classes": model.classes,
        "plan": _serialize_plan(model.plan),
        "read_options": model.read_options.get_config_parameters(),
        "descriptors": [_serialize_method(part) for part in parts],
        "transforms": [_serialize_method(transform) for transform in transforms],
        "classifier": _serialize_method(pipeline.classifier),
        "training": model.training,
    }
    states = [*(state for _, state in pipeline.steps), pipeline.state]
    arrays = {f"{i}/{key}": array for i, state in enumerate(states) for key, array in state.items()}
    arrays["training/digests"] = model.training_digests
    with open_atomic(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("recipe.json"), json.dumps(recipe, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _check_plugins(plugins: list[dict[str, str]]) -> None:
    if not plugins:
        return
    from importlib import metadata

    for plugin in plugins:
        requirement = f"{plugin['package']} {plugin['version']}"
        try:
            installed = metadata.version(plugin["package"])
        except metadata.PackageNotFoundError:
            raise TexentError(
                f"needs '{plugin['name']}' of the package {requirement}, which is not installed."
            ) from None
        if installed != plugin["version"]:
            logging.getLogger("texent").warning(
                "The model was trained with %s, but version %s is installed.",
                requirement,
                installed,
            )


def _split_entry(entry: dict[str, Any], registry: Registry[Any]) -> tuple[str, Any]:
    [(name, parameters)] = entry.items()
    return registry.resolve_name(name), parameters


def _get_state(arrays: dict[str, Array], index: int) -> State:
    prefix = f"{index}/"
    return {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}


def _parse_model(recipe: dict[str, Any], arrays: dict[str, Array]) -> Model:
    _check_plugins(recipe["plugins"])
    parts = [
        create_descriptor(*_split_entry(entry, DESCRIPTORS)) for entry in recipe["descriptors"]
    ]
    steps = []
    for index, entry in enumerate(recipe["transforms"]):
        name, parameters = _split_entry(entry, TRANSFORMS)
        steps.append((TRANSFORMS.load(name).from_mapping(parameters), _get_state(arrays, index)))
    classifier = create_classifier(*_split_entry(recipe["classifier"], CLASSIFIERS))
    return Model(
        plan=_parse_plan(recipe["plan"]),
        read_options=ReadOptions.from_mapping(recipe["read_options"]),
        descriptor=Concat(members=tuple(parts)),
        pipeline=FittedPipeline(tuple(steps), classifier, _get_state(arrays, len(steps))),
        classes=[str(label) for label in recipe["classes"]],
        training=recipe["training"],
        training_digests=arrays["training/digests"],
    )


def _read_archive(archive: zipfile.ZipFile) -> Model:
    size = sum(member.file_size for member in archive.infolist())
    limits.check_range("its unpacked size in bytes", size, 0, limits.MAX_ARCHIVE_BYTES)
    recipe = json.loads(archive.read("recipe.json"))
    if recipe["format"] > MODEL_FORMAT:
        raise TexentError(
            f"has format {recipe['format']}, from a newer texent. Upgrade to read it."
        )
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    if recipe["format"] == 1:
        migrate_format_1(recipe, arrays)
    model = _parse_model(recipe, arrays)
    # A trial prediction detects missing arrays and arrays of the wrong shape.
    names = [
        part.get_feature_names() for part in model.descriptor.expand_parts(model.plan.channels)
    ]
    if all(names):
        model.pipeline.predict_outputs(np.zeros((1, sum(map(len, names)))))
    return model


def load_model(path: StrPath) -> Model:
    """Read a model that this or an earlier release saved.

    Parameters
    ----------
    path : str or path-like
        A file from `train` or `Model.save`. Reading it runs no code that it contains.

    Returns
    -------
    Model
    """
    with prefix_errors(path):
        try:
            with zipfile.ZipFile(os.path.expanduser(path)) as archive:
                return _read_archive(archive)
        except TexentError, MemoryError:
            raise
        except OSError as error:
            raise TexentError(f"cannot be read: {error.strerror or error}.") from None
        except Exception:  # Any part of a damaged file may be missing or of the wrong type.
            raise TexentError("is not a texent model, or is damaged.") from None
