"""Constructs an `Experiment` from the arguments of a Python function or a command."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from texent._utils.errors import TexentError
from texent._utils.settings import Settings, convert_plain_data
from texent.datasets.array_dataset import ArrayDataset
from texent.datasets.benchmarks import BENCHMARKS
from texent.datasets.dataset import Dataset
from texent.experiments.config import EvaluationProtocol, Experiment, RowConfig, Trial, build_trials
from texent.experiments.methods import (
    is_config_entry,
    parse_classifiers,
    parse_entry,
    parse_methods,
)
from texent.experiments.parser import normalize_dataset_entry, resolve_descriptor_paths
from texent.experiments.shared_options import apply_shared_options
from texent.experiments.sweeps import expand_sweep, list_combinations, wrap_in_list
from texent.images.windows import Sampling
from texent.learning.registry import DEFAULT_CLASSIFIER
from texent.learning.splitters import Validation

_ARRAY_DATASET_KEYS = "labels", "groups", "targets", "title", "range", "skip_bad"
_SWEPT_DATASET_KEYS = "classes", "crop", "range"


def _select_arguments(
    settings_class: type[Settings], arguments: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the arguments that are fields of `settings_class` and differ from its defaults."""
    return {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, field in settings_class.model_fields.items()
        if (value := arguments.get(key)) is not None and value is not field.default
    }


def build_dataset(source: Any, arguments: Mapping[str, Any]) -> tuple[Dataset | ArrayDataset, Any]:
    """Return the data set for a path, a benchmark's name or a list of images, and its entry."""
    entry = _select_arguments(Dataset, arguments)
    if not isinstance(source, str | os.PathLike):
        if unsupported := [key for key in entry if key not in _ARRAY_DATASET_KEYS]:
            raise TexentError(f"`{unsupported[0]}` requires a directory or manifest.")
        return ArrayDataset(source, **entry, targets=arguments.get("targets")), "arrays"
    for key in "labels", "groups", "targets":
        if not isinstance(arguments.get(key), str | None):
            raise TexentError(f"`{key}` can be a sequence only for a list of images.")
    path = os.fspath(source)
    is_benchmark = path.lower() in BENCHMARKS and not Path(path).exists()
    entry = normalize_dataset_entry({"name" if is_benchmark else "path": path} | entry, Path.cwd())
    return Dataset(**entry), entry


def get_dataset_name(dataset: Dataset | ArrayDataset) -> str:
    """Return the name of a run on `dataset`."""
    if isinstance(dataset, ArrayDataset):
        return dataset.title
    path = Path(dataset.path or dataset.name or "")
    return path.resolve().name if path.is_dir() else path.stem


def _list_entries(value: Any, default: str) -> list[Any]:
    """Return the entries of `descriptor` or `classifier`. A dict of objects gives them labels."""
    if isinstance(value, Mapping) and any(
        item is not None and not is_config_entry(item) for item in value.values()
    ):
        return list(value.items())
    return [parse_entry(entry) for entry in wrap_in_list(value)] or [default]


def _is_plain_data(value: Any) -> bool:
    """Return whether a config file can express `value`."""
    if isinstance(value, Mapping | list):
        return all(map(_is_plain_data, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str | int | float | None)


def build_experiment(
    source: Any,
    descriptor: Any,
    classifier: Any,
    arguments: Mapping[str, Any],
    is_comparison: bool = True,
) -> Experiment:
    """Return the experiment of one call. `arguments` holds its keyword arguments by name."""
    variants = expand_sweep({key: arguments.get(key) for key in _SWEPT_DATASET_KEYS})
    datasets, dataset_entries = zip(
        *(build_dataset(source, {**arguments, **variant}) for variant in variants), strict=True
    )
    sampling, validation = (_select_arguments(c, arguments) for c in (Sampling, Validation))
    samplings = [Sampling(**entry) for entry in expand_sweep(sampling)]
    validations = [Validation(**entry) for entry in expand_sweep(validation)]
    choices: list[list[Any]] = [list(datasets), samplings, validations]
    protocols = [EvaluationProtocol(*combination) for combination in list_combinations(choices)]

    descriptor_entries = resolve_descriptor_paths(_list_entries(descriptor, "default"), Path.cwd())
    classifier_entries = _list_entries(classifier, DEFAULT_CLASSIFIER)
    shared = {key: arguments.get(key) for key in ("channels", "invariant")}
    methods = apply_shared_options(
        parse_methods(descriptor_entries), shared["channels"], shared["invariant"], is_comparison
    )
    classifiers = parse_classifiers(classifier_entries)
    analyses = {key: bool(arguments.get(key)) for key in ("robustness", "explain")}
    rows = [
        RowConfig(trial, robustness=analyses["robustness"], explain=analyses["explain"])
        for trial in build_trials(protocols, classifiers, methods)
    ]

    name = get_dataset_name(datasets[0])
    is_plain = _is_plain_data([descriptor_entries, classifier_entries])
    config = {
        "title": name,
        "dataset": dataset_entries[0] if len(datasets) == 1 else list(dataset_entries),
        "sampling": sampling,
        "validation": validation,
        "descriptor": descriptor_entries if is_plain else [method.label for method in methods],
        "classifier": classifier_entries if is_plain else [label for label, _ in classifiers],
        **shared,
        **analyses,
    }
    config = convert_plain_data({key: value for key, value in config.items() if value})
    is_repeatable = is_plain and isinstance(datasets[0], Dataset)
    return Experiment(name, name, rows, config, is_repeatable=is_repeatable)


def _is_given(value: Any) -> bool:
    """Return whether an argument is set. The command line passes () for an unused option."""
    return bool(value) if isinstance(value, bool | list | tuple) else value is not None


def build_training_trial(
    source: Any, descriptor: Any, classifier: Any, arguments: Mapping[str, Any]
) -> Trial:
    """Return the one trial that the arguments of `train`, or the config `source`, describe."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in (".yaml", ".yml"):
        from texent.experiments.loader import load_config

        given = {key for key, value in arguments.items() if _is_given(value)}
        if options := given - {"folder", "out", "jobs", "runtime"}:
            raise TexentError(f"{source}: a config cannot be combined with `{min(options)}`.")
        experiment = load_config(source)
    else:
        experiment = build_experiment(source, descriptor, classifier, arguments)
    if len(experiment.rows) > 1:
        raise TexentError(
            f"a model takes one method, not {len(experiment.rows)}. Concatenate descriptors as in "
            "multiq+vbfd, or compare them first with evaluate."
        )
    return experiment.rows[0].trial
