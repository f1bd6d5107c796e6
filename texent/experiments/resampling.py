"""Extracts a loaded data set again, with other windows or other classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from texent._utils.runtime import Runtime
from texent.descriptors.base import Descriptor
from texent.descriptors.histogram import MultiQ
from texent.experiments.config import EvaluationProtocol, Trial
from texent.experiments.trials import load_trial_data
from texent.extraction.augmentation import add_augmented_copies
from texent.extraction.pipeline import extract_features
from texent.extraction.plan import ExtractionPlan
from texent.learning.data import LabelledData, get_extraction_options


def _find_containing_grids(descriptors: Sequence[Descriptor]) -> dict[MultiQ, MultiQ]:
    """Map each multi-q descriptor to the longest one that has all of its features."""
    grids = {d: set(d.get_axis().values.tolist()) for d in descriptors if type(d) is MultiQ}
    longest_first = sorted(grids, key=lambda descriptor: -len(grids[descriptor]))
    return {
        descriptor: next(
            other
            for other in longest_first
            if grid <= grids[other]
            and other.get_parameters() | {"q": descriptor.q} == descriptor.get_parameters()
        )
        for descriptor, grid in grids.items()
    }


def reload_trial_data(
    trials: Sequence[Trial], protocol: EvaluationProtocol, plan: ExtractionPlan, runtime: Runtime
) -> LabelledData:
    """Return the result of `load_trial_data`, with less work.

    `plan` is that of the same benchmark under another protocol with equally large windows. Reusing
    it saves a pass over the images, and nested q grids share their entropies.
    """
    dataset, sampling = protocol.dataset, protocol.sampling
    index = dataset.build_index(runtime.from_pixels)
    if not (index.benchmark and sampling.window):  # Other classes may require another plan.
        return load_trial_data(trials, protocol, runtime)
    plan = replace(plan, sampling=sampling, crop=dataset.crop, resize=dataset.resize)
    descriptors = [
        candidate.descriptor for trial in trials for candidate in trial.method.candidates
    ]
    sources = _find_containing_grids(descriptors)
    extracted = list(dict.fromkeys(sources[d] if type(d) is MultiQ else d for d in descriptors))
    options = get_extraction_options(dataset, sampling, for_learning=True)
    table = extract_features(index, extracted, options, runtime, plan)
    for descriptor, source in sources.items():
        if descriptor != source:
            q_values = source.get_axis().values
            order = np.argsort(q_values)
            columns = order[np.searchsorted(q_values[order], descriptor.get_axis().values)]
            parts = zip(
                descriptor.expand_parts(plan.channels),
                source.expand_parts(plan.channels),
                strict=True,
            )
            table.features |= {
                part: table.features[other].take(columns, 1) for part, other in parts
            }
    add_augmented_copies(table, index, extracted, runtime)
    return LabelledData.from_table(index, table)
