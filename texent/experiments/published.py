"""Assigns the entries of `published` to the rows of the methods that they were printed for."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from texent._utils.errors import TexentError, format_count
from texent.datasets.dataset import Dataset
from texent.experiments.config import RowConfig, Trial
from texent.experiments.paper_config import PublishedResult


def _parse_published(entry: Any) -> PublishedResult | None:
    if entry is None:
        return None
    if not isinstance(entry, dict):
        numbers = map(str.strip, str(entry).split("±", 1))
        entry = dict(zip(("accuracy", "std"), numbers, strict=False))
    return PublishedResult.from_mapping(entry)


def _get_trial_identity(trial: Trial) -> Hashable:
    """Return what a published result is specific to. Labels and window positions are ignored."""
    dataset, sampling = trial.protocol.dataset, trial.protocol.sampling
    if isinstance(dataset, Dataset):
        name = dataset.name and dataset.name.lower()
        dataset = dataset.replace(name=name, title=None, crop=None, resize=None)
    pipelines = frozenset((c.descriptor, c.transforms) for c in trial.method.candidates)
    return dataset, sampling.window, sampling.count, pipelines, trial.classifier


def attach_published(
    rows: Sequence[RowConfig], entries: Sequence[Any], published_trials: Sequence[Trial]
) -> list[RowConfig]:
    """Return `rows`, each with the entry of the equivalent one of `published_trials`, if any."""
    if len(entries) != len(published_trials):
        counts = format_count(len(entries), "value"), format_count(len(published_trials), "row")
        raise TexentError(f"has {counts[0]} for {counts[1]}.")
    queues: dict[Hashable, deque[PublishedResult | None]] = defaultdict(deque)
    for trial, entry in zip(published_trials, entries, strict=True):
        queues[_get_trial_identity(trial)].append(_parse_published(entry))
    attached = []
    for row in rows:
        queue = queues[_get_trial_identity(row.trial)]
        attached.append(replace(row, published=queue.popleft()) if queue else row)
    return attached
