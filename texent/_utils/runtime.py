"""Execution options, none of which changes a result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from texent._utils.cluster import map_on_cluster
from texent._utils.processes import map_in_processes


def _ignore_progress(task: str, completed: int, total: int) -> None:
    """Discard a progress update."""


def _log_message(message: str) -> None:
    import logging

    logging.getLogger("texent").info("%s", message)


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """Options for how a command is executed. They do not change its results.

    Parameters
    ----------
    scheduler : str, optional
        Address of a dask.distributed scheduler whose workers measure the images.
    cache : bool, default True
        Whether to read and write the cache of measurements.
    from_pixels : bool, default False
        Whether to require a benchmark's images instead of using the bundled measurements.
    progress : callable, optional
        Called with a task's name, its number of completed steps and its total number of steps.
    say : callable, optional
        Called with each status message. By default, messages go to the ``texent`` logger at
        level INFO.
    """

    scheduler: str | None = None
    cache: bool = True
    from_pixels: bool = False
    progress: Callable[[str, int, int], None] = _ignore_progress
    say: Callable[[str], None] = _log_message

    def map_batches[T, R](self, function: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        """Apply `function` to each batch, on the cluster if there is one, in order."""
        if self.scheduler:
            return map_on_cluster(self.scheduler, function, batches, self.say)
        return map_in_processes(function, batches)

    def track_progress[R](
        self, task: str, results: Iterable[R], step_counts: Sequence[int]
    ) -> Iterator[R]:
        """Yield `results`, reporting each one's entry in `step_counts` as completed."""
        completed, total = 0, sum(step_counts)
        self.progress(task, completed, total)
        for result, step_count in zip(results, step_counts, strict=True):
            completed += step_count
            self.progress(task, completed, total)
            yield result
