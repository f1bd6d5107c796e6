"""Parsing of number lists in the papers' notation: `0.2`, `0.1:0.1:2`, `0.5, 1, 2`."""

from decimal import Decimal
from functools import lru_cache

from texent._utils import limits
from texent._utils.errors import TexentError


@lru_cache(maxsize=256)
def parse_grid(text: str) -> tuple[float, ...]:
    """Parse comma-separated numbers and `start:step:stop` ranges.

    A range includes both ends and is stepped in decimal arithmetic, so that 1 is exactly 1.
    """
    values: list[float] = []
    for item in text.split(","):
        try:
            numbers = [Decimal(number) for number in item.split(":")]
            start, step, stop = (numbers[0], 1, numbers[0]) if len(numbers) == 1 else numbers
            count = int(min((stop - start) / step, Decimal(10**18))) + 1
            if not step > 0 or not start <= stop or max(abs(start), abs(stop)) > 1e300:
                raise ValueError
        except ArithmeticError, ValueError:
            raise TexentError(
                f"'{item.strip()}' is neither a number nor start:step:stop, such as 0.1:0.1:2."
            ) from None
        limits.check_range("the number of values", len(values) + count, 1, limits.MAX_GRID_VALUES)
        values += [float(start + index * step) for index in range(count)]
    return tuple(values)


def parse_integers(name: str, text: str, low: int, high: int) -> list[int]:
    """Parse the parameter `name` as a grid of at most 16 integers from `low` to `high`."""
    values = parse_grid(text)
    limits.check_range(f"the number of `{name}`", len(values), 1, 16)
    for value in values:
        limits.check_range(f"`{name}`", value, low, high)
        if value % 1:
            raise TexentError(f"`{name}` must be integers, not {value}.")
    return [int(value) for value in values]
