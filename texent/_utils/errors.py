"""The error type for invalid input, and helpers that format its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class TexentError(ValueError):
    """Invalid input or a failed resource.

    The message names the file or parameter and the cause, so it needs no traceback. Parameters
    are written in backticks, which lets the command line replace them with its flags.
    """


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix the message of any `TexentError` raised in the block with a file name or key."""
    try:
        yield
    except TexentError as error:
        raise TexentError(f"{location}: {error}") from None


def build_unknown_name_error(kind: str, name: str, choices: Iterable[str]) -> TexentError:
    """Return an error that lists the valid `choices` and suggests the closest one."""
    import difflib

    valid = list(choices)
    closest = difflib.get_close_matches(name.lower(), valid, n=1, cutoff=0.6)
    hint = f" Did you mean '{closest[0]}'?" if closest else ""
    return TexentError(f"unknown {kind} '{name}'.{hint} Choices: {', '.join(valid) or 'none'}.")


def format_truncated_list(names: Iterable[str], max_count: int = 8) -> str:
    """Join the first `max_count` names, followed by the number of omitted ones."""
    items = list(names)
    omitted = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + omitted


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith('s') else 's'}"
