"""Messages, errors and exit codes of one command."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typer import Context

from texent._utils.errors import TexentError
from texent._utils.runtime import Runtime
from texent._utils.text import escape_control_characters
from texent.cli.progress import ProgressBar

_PARAMETER = re.compile(r"`(\w+)(?:=([^`]*))?`")
_RUNTIME_PARAMETERS = "scheduler", "no_cache", "from_pixels"


class Session:
    """The parsed arguments of a command, and its connection to the terminal.

    A command's parameters have the names of those of its function in `texent.api`.
    """

    def __init__(self, context: Context) -> None:
        self._parameters = context.params
        self._flags = {p.name: p.opts[0] for p in context.command.params if p.opts[0][0] == "-"}
        self.progress_bar = ProgressBar()
        self.runtime = Runtime(
            scheduler=context.params.get("scheduler"),
            cache=not context.params.get("no_cache"),
            from_pixels=context.params.get("from_pixels", False),
            progress=self.progress_bar.update,
            say=self.print_message,
        )

    def get_arguments(self, **overrides: Any) -> dict[str, Any]:
        """Return the keyword arguments for the command's function."""
        arguments = {k: v for k, v in self._parameters.items() if k not in _RUNTIME_PARAMETERS}
        return arguments | {"runtime": self.runtime} | overrides

    def translate_parameters(self, text: str) -> str:
        """Replace `name` and `name=value` with the command's flag of that name, if it has one."""

        def translate(match: re.Match[str]) -> str:
            name, value = match.groups()
            if name not in self._flags:
                return match[0]
            if value is None:
                return self._flags[name]
            unquoted = re.sub(r"^r?(['\"])(.*)\1$", r"\2", value)
            return f"{self._flags[name]} {shlex.quote(unquoted)}"

        return _PARAMETER.sub(translate, text)

    def print_message(self, message: str) -> None:
        """Print one line on stderr."""
        print(escape_control_characters(self.translate_parameters(message)), file=sys.stderr)


def _describe_error(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer `jobs`, fewer windows or smaller images."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'output'}: {error.strerror}."
    return str(error)


@contextmanager
def open_session(context: Context) -> Iterator[Session]:
    """Run a command's body, turning expected errors into a message and an exit code."""
    session = Session(context)
    try:
        try:
            yield session
            sys.stdout.flush()
        finally:
            session.progress_bar.close()
    except BrokenPipeError:  # The reader, such as `head`, has closed stdout.
        os._exit(141)
    except KeyboardInterrupt:
        uses_cache = "no_cache" in context.params and session.runtime.cache
        session.print_message(
            "Stopped. Finished measurements are cached." if uses_cache else "Stopped."
        )
        os._exit(130)  # A normal exit would wait for threads that are inside a long task.
    except (TexentError, OSError, MemoryError) as error:
        for line in f"Error: {_describe_error(error)}".split("\n"):
            session.print_message(line)
        raise SystemExit(1) from None
