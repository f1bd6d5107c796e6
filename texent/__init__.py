"""Texture classification by multi-q entropy and volumetric fractal descriptors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from texent._utils.errors import TexentError
    from texent._utils.runtime import Runtime
    from texent.api import evaluate, extract, predict, predict_map, run, train
    from texent.estimators import FDA, VBFD, Classify, Describe, GroupedFolds, MultiQ, SpatialFolds
    from texent.functions import dilation_volumes, tsallis
    from texent.model.model import load_model

__version__ = "0.1.0"
__all__ = [
    "FDA", "VBFD", "Classify", "Describe", "GroupedFolds", "MultiQ", "Runtime", "SpatialFolds",
    "TexentError", "dilation_volumes", "evaluate", "extract", "load_model", "predict",
    "predict_map", "run", "train", "tsallis",
]  # fmt: skip

# Lightest first: a name loads no more than it needs, and `texent --help` loads none of these.
_HOMES = "_utils.errors", "functions", "api", "model.model", "estimators"


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"texent.{home}"), name):
            globals()[name] = getattr(module, name)
            return globals()[name]
    raise AttributeError(f"module 'texent' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
