"""The commands as Python functions. Each imports what it needs, to keep start-up short."""

from __future__ import annotations  # inspect.signature must not evaluate the type-only imports.

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texent._utils.docstrings import insert_shared_parameters
from texent._utils.errors import TexentError, prefix_errors
from texent._utils.files import (
    StrPath,
    check_output,
    check_writable,
    expand_path,
    get_data_directory,
)
from texent._utils.parallel import limit_cores
from texent._utils.runtime import Runtime

if TYPE_CHECKING:
    from texent.datasets.benchmarks import Benchmark
    from texent.experiments.config import Experiment
    from texent.experiments.feature_table import FeatureTable
    from texent.experiments.results import Results
    from texent.model.class_map import ClassMap
    from texent.model.model import Model
    from texent.model.prediction import Predictions

type ResultsDirectory = StrPath | bool | None


def _list_input_paths(*inputs: Any) -> list[StrPath]:
    items = (item for x in inputs for item in (x if isinstance(x, list | tuple) else [x]))
    return [item for item in items if isinstance(item, str | os.PathLike)]


def _run_and_save_experiment(
    experiment: Experiment, out: ResultsDirectory, jobs: int | None, runtime: Runtime | None
) -> Results:
    from texent.experiments.runner import run_experiment
    from texent.report.export import resolve_results_directory, save_results

    directory = resolve_results_directory(out, experiment)
    with limit_cores(jobs):
        results = run_experiment(experiment, runtime or Runtime())
        if directory:
            save_results(results, directory)
    return results


@insert_shared_parameters
def run(
    config: StrPath,
    out: ResultsDirectory = None,
    *,
    overrides: str | Sequence[str] = (),
    jobs: int | None = None,
    runtime: Runtime | None = None,
) -> Results:
    """Run the experiment that a config describes.

    Parameters
    ----------
    config : str or path-like
        A YAML file, or the name of a bundled config such as ``"table2"``.
    out : str, path-like or True, optional
        The directory for the tables, figures and report. True stands for ``texent-results/NAME``.
    overrides : str or sequence of str
        Changes to the config, such as ``"validation.folds=5"``.
    {execution}

    Returns
    -------
    Results
    """
    from texent.experiments.loader import load_config

    experiment = load_config(config, [overrides] if isinstance(overrides, str) else overrides)
    return _run_and_save_experiment(experiment, out, jobs, runtime)


@insert_shared_parameters
def evaluate(
    folder: Any,
    descriptor: Any = None,
    classifier: Any = None,
    *,
    out: ResultsDirectory = None,
    labels: Any = None,
    groups: Any = None,
    targets: Any = None,
    regions: StrPath | None = None,
    title: str | None = None,
    classes: int | None = None,
    crop: int | None = None,
    alpha: str | None = None,
    mask_orientation: str | None = None,
    range: str | None = None,
    skip_bad: bool = False,
    channels: str | None = None,
    invariant: str | Sequence[str] | None = None,
    window: int | None = None,
    placement: str | None = None,
    stride: int | None = None,
    count: int | None = None,
    whole: bool = False,
    seed: int | None = None,
    split: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    tuning: str | None = None,
    robustness: bool = False,
    explain: bool = False,
    jobs: int | None = None,
    runtime: Runtime | None = None,
) -> Results:
    """Cross-validate methods on labelled images. Several are compared on the same folds.

    Parameters
    ----------
    {data}
    {descriptor}
    {classifier}
    out : str, path-like or True, optional
        The directory for the tables, figures and report. True stands for ``texent-results/NAME``.
    {labels}
    {dataset}
    {range}
    {skip_bad}
    {method}
    {sampling}
    {validation}
    robustness : bool, default False
        Also score each fold on rotated, compressed, blurred, noisy, zoomed and darkened copies of
        its test images.
    explain : bool, default False
        Also compute a learning curve, and the importance of each part, scale and channel.
    {execution}

    Returns
    -------
    Results
    """
    arguments = locals()
    from texent.experiments.options import build_experiment

    experiment = build_experiment(folder, descriptor, classifier, arguments)
    return _run_and_save_experiment(experiment, out, jobs, runtime)


@insert_shared_parameters
def extract(
    folder: Any,
    descriptor: Any = None,
    *,
    out: StrPath | None = None,
    labels: Any = None,
    groups: Any = None,
    targets: Any = None,
    regions: StrPath | None = None,
    title: str | None = None,
    classes: int | None = None,
    crop: int | None = None,
    alpha: str | None = None,
    mask_orientation: str | None = None,
    range: str | None = None,
    skip_bad: bool = False,
    channels: str | None = None,
    invariant: str | Sequence[str] | None = None,
    window: int | None = None,
    placement: str | None = None,
    stride: int | None = None,
    count: int | None = None,
    whole: bool = False,
    seed: int | None = None,
    split: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    tuning: str | None = None,
    jobs: int | None = None,
    runtime: Runtime | None = None,
) -> FeatureTable:
    """Compute one row of features per image, region or window.

    With `stride`, the default placement is the plain grid, without windows at the far edges.
    The validation options of `evaluate` are accepted, and do not change the features.

    Parameters
    ----------
    {data}
    {descriptor}
    out : str or path-like, optional
        A ``.csv``, ``.parquet``, ``.npz`` or ``.mat`` file to write.
    {labels}
    {dataset}
    {range}
    {skip_bad}
    {method}
    {sampling}
    {validation}
    {execution}

    Returns
    -------
    FeatureTable
    """
    placement = placement or ("stride" if stride else None)
    arguments = locals()
    from texent.experiments.feature_table import extract_feature_table
    from texent.experiments.options import build_experiment
    from texent.experiments.table_formats import check_table_path

    experiment = build_experiment(folder, descriptor, None, arguments, is_comparison=False)
    if out is not None:
        check_output(expand_path(out), *_list_input_paths(folder))
        check_table_path(expand_path(out))
    with limit_cores(jobs):
        table = extract_feature_table(experiment, runtime or Runtime())
    if out is not None:
        table.save(out)
    return table


@insert_shared_parameters
def train(
    folder: Any,
    descriptor: Any = None,
    classifier: Any = None,
    *,
    out: StrPath | None = None,
    labels: Any = None,
    groups: Any = None,
    targets: Any = None,
    regions: StrPath | None = None,
    title: str | None = None,
    classes: int | None = None,
    crop: int | None = None,
    alpha: str | None = None,
    mask_orientation: str | None = None,
    range: str | None = None,
    skip_bad: bool = False,
    channels: str | None = None,
    invariant: str | Sequence[str] | None = None,
    window: int | None = None,
    placement: str | None = None,
    stride: int | None = None,
    count: int | None = None,
    whole: bool = False,
    seed: int | None = None,
    split: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    tuning: str | None = None,
    jobs: int | None = None,
    runtime: Runtime | None = None,
) -> Model:
    """Fit a model on all images, or on the training part of a given split.

    It takes the options of `evaluate`, so that the model is the one that was evaluated. `folder`
    may also be a YAML config of one row.

    Parameters
    ----------
    {data}
    {descriptor}
    {classifier}
    out : str or path-like, optional
        The model file to write.
    {labels}
    {dataset}
    {range}
    {skip_bad}
    {method}
    {sampling}
    {validation}
    {execution}

    Returns
    -------
    Model
    """
    arguments = locals()
    from texent.experiments.options import build_training_trial
    from texent.model.serialization import check_model_path, list_plugins
    from texent.model.training import train_model

    trial = build_training_trial(folder, descriptor, classifier, arguments)
    protocol, candidates = trial.protocol, trial.method.candidates
    if out is not None:
        check_model_path(expand_path(out))
        for candidate in candidates:
            list_plugins([*candidate.transforms, candidate.descriptor, trial.classifier])
    with limit_cores(jobs):
        data = protocol.dataset, protocol.sampling, protocol.validation
        model = train_model(*data, candidates, trial.classifier, runtime or Runtime())
    if out is not None:
        model.save(out)
    return model


def _resolve_model(model: Model | StrPath) -> Model:
    from texent.model.model import Model
    from texent.model.serialization import load_model

    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise TexentError(f"`model` must be a Model or a path, not {type(model).__name__}.")
    return load_model(model)


@insert_shared_parameters
def predict(
    model: Model | StrPath,
    images: Any,
    *,
    out: StrPath | None = None,
    maps: StrPath | None = None,
    stride: int | None = None,
    groups: Any = None,
    false_alarm_rate: float = 0.05,
    coverage: float = 0.9,
    alpha: str | None = None,
    mask_orientation: str | None = None,
    range: str | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    runtime: Runtime | None = None,
) -> Predictions:
    """Predict the class or value of each image.

    Parameters
    ----------
    model : Model, str or path-like
        A model, or its file.
    {prediction}
    out : str or path-like, optional
        A CSV file to write.
    maps : str or path-like, optional
        A directory in which to write a map of each image, as `predict_map` computes it.
    stride : int, optional
        The distance between the windows of the maps.
    {read_options}
    {range}
    {skip_bad}
    {execution}

    Returns
    -------
    Predictions
    """
    from texent.model.prediction import PredictionOptions, check_predictions_path

    PredictionOptions(stride=stride)  # Validates it before the work.
    if stride and not maps:
        raise TexentError("`stride` requires `maps`.")
    if out is not None:
        check_output(expand_path(out), *_list_input_paths(model, images))
        check_predictions_path(expand_path(out))
    if maps is not None:
        check_writable(expand_path(maps), directory=True)
    model, runtime = _resolve_model(model), runtime or Runtime()
    model = model._replace_read_options(alpha, mask_orientation)
    predictions = model.predict(
        images,
        groups=groups,
        false_alarm_rate=false_alarm_rate,
        coverage=coverage,
        range=range,
        skip_bad=skip_bad,
        jobs=jobs,
        runtime=runtime,
    )
    if out is not None:
        predictions.save(out)
    if maps is not None:
        from texent.model.maps import compute_maps
        from texent.report.maps import save_maps

        sources = [record.source for record in predictions.records if record.position == 0]
        with limit_cores(jobs):
            class_maps = compute_maps(model, sources, stride, range, false_alarm_rate, runtime)
            save_maps(class_maps, expand_path(maps))
    return predictions


@insert_shared_parameters
def predict_map(
    model: Model | StrPath,
    image: Any,
    *,
    stride: int | None = None,
    false_alarm_rate: float = 0.05,
    range: str | None = None,
    jobs: int | None = None,
    runtime: Runtime | None = None,
) -> ClassMap:
    """Predict the class or value at each pixel of one image.

    Parameters
    ----------
    model : Model, str or path-like
        A model, or its file.
    image : str, path-like or array_like
        One image.
    stride : int, optional
        The distance between windows, by default a quarter of their side.
    false_alarm_rate : float, default 0.05
        The largest expected fraction of windows of known classes that are flagged as unknown.
    {range}
    {execution}

    Returns
    -------
    ClassMap
    """
    from texent.model.maps import compute_maps
    from texent.model.prediction import index_model_inputs

    model = _resolve_model(model)
    sources = index_model_inputs(model, [image], range).sources
    with limit_cores(jobs):
        maps = compute_maps(model, sources, stride, range, false_alarm_rate, runtime or Runtime())
        class_map = next(maps)
        if next(maps, None):
            raise TexentError(f"{image!s}: holds several images; map one at a time.")
    return class_map


@insert_shared_parameters
def score(
    model: Model | StrPath,
    folder: Any,
    *,
    out: ResultsDirectory = None,
    labels: Any = None,
    groups: Any = None,
    targets: Any = None,
    regions: StrPath | None = None,
    alpha: str | None = None,
    mask_orientation: str | None = None,
    range: str | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    runtime: Runtime | None = None,
) -> Results:
    """Score a trained model on new labelled images.

    Images that the model was trained on are left out, and so are the images of their groups.

    Parameters
    ----------
    model : Model, str or path-like
        A model, or its file.
    {data}
    out : str, path-like or True, optional
        The directory for the tables, figures and report. True stands for
        ``texent-results/NAME-score``.
    {labels}
    {read_options}
    {range}
    {skip_bad}
    {execution}

    Returns
    -------
    Results
    """
    arguments = locals()
    from texent.experiments.options import build_dataset
    from texent.experiments.scoring import build_scoring_experiment, score_model
    from texent.report.export import resolve_results_directory, save_results

    name = Path(model).name if isinstance(model, str | os.PathLike) else "model"
    model = _resolve_model(model)._replace_read_options(alpha, mask_orientation)
    experiment = build_scoring_experiment(model, name, *build_dataset(folder, arguments))
    directory = resolve_results_directory(out, experiment)
    with limit_cores(jobs):
        results = score_model(model, experiment, runtime or Runtime())
        if directory:
            save_results(results, directory)
    return results


# The remaining functions serve the command line, and are not exported.


def print_results(results: Results, translate: Callable[[str], str]) -> None:
    """Print `results` on stdout. `translate` replaces parameter names in notes with flags."""
    from texent.report.terminal import print_results

    print_results(results, translate)


def describe_model(model: Model) -> list[str]:
    """Return sentences about the data that `model` was trained on."""
    from texent.report.tables import describe_data

    return describe_data(model.training)


def write_summary(directories: Sequence[Path]) -> Path:
    """Write one Markdown page of several runs, and return its path."""
    from texent.report.markup import write_summary

    return write_summary(list(directories))


def build_config_schema() -> dict[str, Any]:
    """Return the JSON Schema of a config."""
    from texent.experiments.schema import build_schema

    return build_schema()


def _get_benchmark(name: str) -> Benchmark:
    from texent._utils.settings import match_name
    from texent.datasets.benchmarks import BENCHMARKS

    return BENCHMARKS[match_name("data set", name, BENCHMARKS)]


def describe_benchmarks() -> tuple[Path, list[tuple[str, int, str, str]]]:
    """Return the data directory, and each benchmark's name, image count, state and credit."""
    from texent.datasets import install

    return get_data_directory(), install.describe_benchmarks()


def fetch_benchmark(name: str, url: str | None, runtime: Runtime) -> Path:
    """Download a benchmark, and return its directory."""
    from texent.datasets import install

    return install.fetch_benchmark(_get_benchmark(name), url, runtime)


def import_benchmark(name: str, path: Path, runtime: Runtime) -> Path:
    """Install a benchmark from a directory or archive, and return its directory."""
    from texent.datasets import install

    benchmark = _get_benchmark(name)
    with prefix_errors(path):
        return install.import_benchmark(benchmark, path, runtime)


def verify_benchmarks(names: Sequence[str], jobs: int | None, runtime: Runtime) -> dict[str, int]:
    """Verify the named benchmarks, or all installed ones, and return their image counts."""
    from texent.datasets import install

    benchmarks = list(map(_get_benchmark, names)) or install.list_installed_benchmarks()
    with limit_cores(jobs):
        return {item.name: install.verify_benchmark(item, runtime) for item in benchmarks}


def describe_cache() -> tuple[Path, int, int]:
    """Return the cache's path, its number of entries and its size in bytes."""
    from texent.extraction.cache import get_cache_path, list_cache_keys

    path = get_cache_path()
    return path, len(list_cache_keys(path)), path.stat().st_size if path.exists() else 0


def clear_cache() -> Path:
    """Delete the cache, and return its path."""
    from texent.extraction.cache import delete_cache, get_cache_path

    delete_cache(path := get_cache_path())
    return path
