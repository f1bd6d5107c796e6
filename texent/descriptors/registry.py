"""The descriptors by name, and the identity under which their measurements are cached."""

import hashlib
import inspect
from functools import cache
from pathlib import Path
from typing import Any

from texent._utils.registry import Plugin, Registry
from texent.descriptors.base import BaseDescriptor, Descriptor
from texent.descriptors.baselines import GLCM, LBP, Gabor
from texent.descriptors.default import Default, Jets
from texent.descriptors.external import FunctionDescriptor
from texent.descriptors.histogram import BGS, FirstOrder, Levels, MultiQ, Tint
from texent.descriptors.local import Covariance, Derivatives, Differences, Patterns
from texent.descriptors.precomputed import Precomputed
from texent.descriptors.pretrained import Pretrained
from texent.descriptors.volumes import VBFD, Fourier, FractalDimension, Multiscale, Shells

DESCRIPTORS = Registry[Descriptor](
    "descriptor",
    {
        "default": Default,
        "pretrained": Pretrained,
        "precomputed": Precomputed,
        "jets": Jets,
        "bgs": BGS,
        "multiq": MultiQ,
        "vbfd": VBFD,
        "fractal-dimension": FractalDimension,
        "multiscale-dimension": Multiscale,
        "fourier": Fourier,
        "levels": Levels,
        "tint": Tint,
        "shells": Shells,
        "differences": Differences,
        "derivatives": Derivatives,
        "patterns": Patterns,
        "covariance": Covariance,
        "first-order": FirstOrder,
        "lbp": LBP,
        "glcm": GLCM,
        "gabor": Gabor,
    },
    "texent.descriptors",
)


def create_descriptor(name: str, parameters: object) -> Descriptor:
    """Construct the built-in or plug-in descriptor `name` from a config's parameters."""
    target = DESCRIPTORS.load(name)
    if inspect.isclass(target) and issubclass(target, Descriptor):
        return target.from_mapping(parameters)
    return FunctionDescriptor.from_function(target, parameters)


def is_builtin(descriptor: Descriptor) -> bool:
    """Return whether the class of `descriptor` itself, not just a base class, is texent's."""
    return type(descriptor) in DESCRIPTORS.builtins.values()


def find_descriptor_plugin(descriptor: Descriptor) -> Plugin | None:
    """Return the entry point that provides `descriptor`, if there is one."""
    target = descriptor.function if isinstance(descriptor, FunctionDescriptor) else type(descriptor)
    return DESCRIPTORS.find_plugin(target)


@cache
def _hash_source_files(target: Any) -> str:
    """Hash the modules that define `target`: an editable install changes without a new version."""
    digest = hashlib.sha256()
    for definition in inspect.getmro(target) if inspect.isclass(target) else [target]:
        path = getattr(inspect.getmodule(definition), "__file__", None)
        if path and Path(path).is_file():
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()


def get_cache_identity(descriptor: BaseDescriptor) -> str | None:
    """Return everything that a measurement depends on except the pixels.

    Returns None for code that no installed package registers, such as a function in a notebook.
    Its changes cannot be detected, so its measurements are never cached.
    """
    if is_builtin(descriptor):
        return descriptor.get_measurement_key()
    plugin = find_descriptor_plugin(descriptor)
    if plugin is None or not descriptor.has_plain_parameters():
        return None
    origin = f"{plugin.package} {plugin.version} {plugin.name} {_hash_source_files(plugin.target)}"
    return f"{origin} {descriptor.get_measurement_key()}"
