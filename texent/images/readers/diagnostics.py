"""Interception of the decoders' warnings and log records, for the reading thread only."""

import logging
import threading
import warnings
from typing import Any, cast

_LOGGERS = [logging.getLogger(name) for name in ("tifffile", "imagecodecs", "nibabel.global")]


class _ThreadFilter(threading.local):
    """A logging filter and a warning pattern that match only while their thread is reading."""

    errors: list[str] | None = None

    def match(self, _message: str) -> bool:
        return self.errors is not None

    def filter(self, record: logging.LogRecord) -> bool:
        if self.errors is not None and record.levelno >= logging.ERROR:
            self.errors.append(record.getMessage())
        return self.errors is None


_FILTER = _ThreadFilter()
_WARNING_FILTER = "ignore", _FILTER, Warning, None, 0


class DiagnosticsCapture:
    """A context that silences the decoders in this thread, and lists the errors that they log.

    `warnings.catch_warnings` is not thread-safe: it replaces the filters of all threads. Instead,
    each context adds one entry that other threads do not match, and removes it on exit.
    """

    def __enter__(self) -> list[str]:
        self._warning_filters = cast("list[Any]", warnings.filters)
        self._warning_filters.insert(0, _WARNING_FILTER)
        for logger in _LOGGERS:
            logger.filters.insert(0, _FILTER)
        _FILTER.errors = []
        return _FILTER.errors

    def __exit__(self, *_exception: object) -> None:
        _FILTER.errors = None
        for logger in _LOGGERS:
            logger.removeFilter(_FILTER)
        if _WARNING_FILTER in self._warning_filters:  # Another thread may have reset them.
            self._warning_filters.remove(_WARNING_FILTER)
