"""Expansion of the lists in a config into sweeps."""

from collections.abc import Iterable, Mapping
from itertools import islice, product
from typing import Any

from texent._utils import limits
from texent._utils.errors import TexentError


def wrap_in_list(value: Any) -> list[Any]:
    """Return a list or tuple as a list, None as an empty list, and any other value in a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _collect_within_limit[T](items: Iterable[T]) -> list[T]:
    collected = list(islice(items, limits.MAX_SWEEP_SIZE + 1))
    if len(collected) > limits.MAX_SWEEP_SIZE:
        raise TexentError(f"the sweep has more than {limits.MAX_SWEEP_SIZE:,} combinations.")
    return collected


def list_combinations[T](choices: Iterable[list[T]]) -> list[tuple[T, ...]]:
    """Return the Cartesian product of `choices`, if it is within the limit."""
    return _collect_within_limit(product(*choices))


def expand_sweep(value: Any, is_concat: bool = False) -> list[Any]:
    """Return every way to pick one item from each list in `value`, the last list varying fastest.

    The list under the key `concat` is kept as a list.
    """
    if isinstance(value, Mapping):
        choices = (expand_sweep(item, key == "concat") for key, item in value.items())
        return [dict(zip(value, picks, strict=True)) for picks in list_combinations(choices)]
    if not isinstance(value, list | tuple):
        return [value]
    if not value:
        raise TexentError("a list is empty.")
    if is_concat:
        return [list(picks) for picks in list_combinations(map(expand_sweep, value))]
    return _collect_within_limit(variant for item in value for variant in expand_sweep(item))
