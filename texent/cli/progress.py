"""The progress bar on stderr."""

import sys
import time
from typing import Any

from texent._utils.text import escape_control_characters

_REFRESH_INTERVAL_SECONDS = 0.1


def _start_display() -> Any:
    from rich import console, progress

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,  # A refresh thread would make forking workers unsafe.
        transient=True,
        redirect_stdout=False,
    )
    display.add_task("")
    display.start()
    return display


class ProgressBar:
    """Shows the progress of one task at a time, if stderr is a terminal."""

    def __init__(self) -> None:
        self._display: Any = None
        self._last_refresh = time.monotonic()

    def update(self, task: str, completed: int, total: int) -> None:
        """Draw the bar, or remove it if the task is complete."""
        if completed >= total:
            self.close()
        elif (
            time.monotonic() - self._last_refresh > _REFRESH_INTERVAL_SECONDS
            and sys.stderr.isatty()
        ):
            self._display = self._display or _start_display()
            description = escape_control_characters(task)
            self._display.update(
                0, description=description, completed=completed, total=total, refresh=True
            )
            self._last_refresh = time.monotonic()

    def close(self) -> None:
        """Remove the bar."""
        if self._display is not None:
            self._display.stop()
            self._display = None
