"""Adapters that present users' functions and scikit-learn transformers as descriptors."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.settings import convert_plain_data
from texent.descriptors.base import BaseDescriptor
from texent.images.image import Image


def get_object_name(value: object) -> str:
    """Return the name of a function, or the class name of any other object."""
    function = getattr(value, "func", value)  # functools.partial
    return str(getattr(function, "__name__", type(value).__name__)).strip("<>")


def _get_mask_parameter(function: Callable[..., Any]) -> inspect.Parameter | None:
    try:
        return inspect.signature(function).parameters.get("mask")
    except ValueError:  # Some built-in functions have no signature.
        return None


class FunctionDescriptor(BaseDescriptor):
    """A function from an image array to a vector.

    A function with a `mask` parameter also receives the mask of each window that has one. If the
    parameter is required, any other window gets a mask that is true everywhere.
    """

    name = "function"
    supports_masks = supports_channels = True
    channels: str = "all"
    function: Callable[..., Any]
    arguments: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)

    @classmethod
    def from_function(cls, function: Callable[..., Any], parameters: Any = None) -> Self:
        """Wrap `function`. Parameters other than the preprocessing options are passed to it."""
        arguments = convert_plain_data(dict(parameters or {}))
        options = {
            key: arguments.pop(key) for key in BaseDescriptor.model_fields if key in arguments
        }
        return cls(function=function, arguments=arguments, **options)

    @override
    def get_config_parameters(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in BaseDescriptor.model_fields} | self.arguments

    @cached_property
    @override
    def prefix(self) -> str:
        return super().prefix.replace(self.name, get_object_name(self.function), 1)

    @cached_property
    def _mask_parameter(self) -> inspect.Parameter | None:
        return _get_mask_parameter(self.function)

    @override
    def measure(self, window: Image) -> ArrayLike:
        arguments, parameter = self.arguments, self._mask_parameter
        if window.mask is not None:
            if parameter is None:
                raise TexentError(
                    f"has a mask, but {self.prefix} has no parameter named mask; add one, or set "
                    "`window` to measure windows inside the mask"
                )
            arguments = arguments | {"mask": window.mask.copy()}
        elif parameter is not None and parameter.default is parameter.empty:
            arguments = arguments | {"mask": np.ones(window.shape, bool)}
        # The function gets a copy, since some libraries reject read-only arrays.
        result = self.function(window.data.copy(), **arguments)
        with suppress(TypeError, ValueError):
            if result is not None and not np.iscomplexobj(result):
                return np.asarray(result, float)
        returned = getattr(result, "dtype", type(result).__name__)
        raise TexentError(f"{self.prefix} must return an array of real numbers, not {returned}")


class Pixels(BaseDescriptor):
    """The windows themselves, in one column of objects, for a transformer fitted in each fold."""

    name = "pixels"
    supports_channels = True
    channels: str = "all"

    @override
    def measure(self, window: Image) -> Array:
        row = np.empty(1, object)
        row[0] = window.data.copy()
        return row

    @override
    def measure_batch(self, windows: Sequence[Image]) -> Array:
        return np.stack([self.measure(window) for window in windows])
