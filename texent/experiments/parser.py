"""Constructs an `Experiment` from the data of a config file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from texent._utils import limits
from texent._utils.errors import TexentError, prefix_errors
from texent._utils.settings import Settings, convert_plain_data, find_name, match_keys
from texent.datasets.benchmarks import BENCHMARKS
from texent.datasets.dataset import Dataset
from texent.experiments.config import EvaluationProtocol, Experiment, RowConfig, Trial, build_trials
from texent.experiments.methods import parse_classifiers, parse_methods
from texent.experiments.paper_config import FigureConfig, Sensitivity
from texent.experiments.published import attach_published
from texent.experiments.sensitivity import list_conventions
from texent.experiments.shared_options import apply_shared_options
from texent.experiments.sweeps import expand_sweep, list_combinations, wrap_in_list
from texent.images.windows import Sampling
from texent.learning.splitters import Validation


class BlockOptions(Settings):
    """The keys of a config, or of one block of its `experiments`, that are never swept."""

    channels: str | None = None
    training_accuracy: bool = False
    robustness: bool = False
    explain: bool = False
    published_for: dict[str, Any] | None = None


TRIAL_KEYS = "dataset", "sampling", "descriptor", "classifier", "validation"
_INHERITED_KEYS = *TRIAL_KEYS, "invariant", "spread", *BlockOptions.model_fields
BLOCK_KEYS = *_INHERITED_KEYS, "published", "figures"
TOP_KEYS = "title", "notes", *BLOCK_KEYS, "experiments"
METHOD_DEFINING_KEYS = "dataset", "sampling", "descriptor", "classifier", "channels", "invariant"
_UNUSED_PUBLISHED_NOTE = (
    "Published results are omitted, with any figure that the rows cannot supply: they were "
    "printed for other data or methods, which published_for names."
)
_REQUIRED_TRANSFORMS = {"selection": "select", "threshold": "select", "basis": "fda"}
_ROW_FIGURE_KINDS = "feature-count", "conventions"  # They show scores that only rows have.


def _resolve_paths(value: Any, directory: Path) -> Any:
    paths = [str(directory / os.path.expanduser(str(path))) for path in wrap_in_list(value)]
    return paths[0] if len(paths) == 1 else paths


def _normalize_keys(entry: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """Return `entry` with any other spelling of one of `keys` replaced by that key."""
    absent = [key for key in keys if key not in entry]
    return {find_name(key, absent) or key: value for key, value in entry.items()}


def normalize_dataset_entry(entry: Any, directory: Path) -> Any:
    """Return a `dataset` entry as a mapping, with its paths resolved against `directory`."""
    if isinstance(entry, list):
        return [normalize_dataset_entry(item, directory) for item in entry]
    if isinstance(entry, str):
        entry = {"name" if entry.lower() in BENCHMARKS else "path": entry}
    if not isinstance(entry, dict):
        return entry
    entry = _normalize_keys(entry, "path", "regions")
    keys = [key for key in ("path", "regions") if entry.get(key) is not None]
    if str(entry.get("regions")).lower() == "none" and "regions" in keys:
        keys.remove("regions")
    return entry | {key: _resolve_paths(entry[key], directory) for key in keys}


def resolve_descriptor_paths(entry: Any, directory: Path) -> Any:
    """Return a `descriptor` entry with the files that it names resolved against `directory`."""
    if isinstance(entry, list | tuple):
        return type(entry)(resolve_descriptor_paths(item, directory) for item in entry)
    if not isinstance(entry, Mapping):
        return entry
    entry = _normalize_keys(entry, "precomputed", "pretrained")
    resolved = {key: resolve_descriptor_paths(value, directory) for key, value in entry.items()}
    if isinstance(resolved.get("precomputed"), dict):
        table = resolved["precomputed"] = _normalize_keys(resolved["precomputed"], "path")
        if table.get("path"):
            table["path"] = _resolve_paths(table["path"], directory)
    if isinstance(resolved.get("pretrained"), dict):
        network = resolved["pretrained"] = _normalize_keys(resolved["pretrained"], "model")
        if isinstance(network.get("model"), str):
            local = _resolve_paths(network["model"], directory)
            network["model"] = local if Path(local).is_dir() else network["model"]
    return resolved


def _parse_sweep(key: str, settings_class: type[Settings], block: dict[str, Any]) -> list[Any]:
    with prefix_errors(key):
        return [settings_class.from_mapping(entry) for entry in expand_sweep(block.get(key))]


def _parse_options(block: dict[str, Any]) -> BlockOptions:
    return BlockOptions(**{key: block[key] for key in BlockOptions.model_fields if key in block})


def _parse_trials(block: dict[str, Any]) -> list[Trial]:
    if "dataset" not in block:
        raise TexentError("the key 'dataset' is missing.")
    choices = [
        _parse_sweep("dataset", Dataset, block),
        _parse_sweep("sampling", Sampling, block),
        _parse_sweep("validation", Validation, block),
    ]
    protocols = [EvaluationProtocol(*combination) for combination in list_combinations(choices)]
    classifiers = parse_classifiers(block.get("classifier"))
    methods = parse_methods(block.get("descriptor"))
    methods = apply_shared_options(methods, _parse_options(block).channels, block.get("invariant"))
    return build_trials(protocols, classifiers, methods)


def _parse_published_trials(block: dict[str, Any], directory: Path) -> list[Trial]:
    """Return the trials that `published` lists: the block's, changed by `published_for`."""
    with prefix_errors("published_for"):
        overrides = _normalize_block(block.get("published_for"), METHOD_DEFINING_KEYS, directory)
        if "descriptor" in overrides:
            block = {key: block[key] for key in TRIAL_KEYS if key in block}
        return _parse_trials(block | overrides)


def _attach_published(
    rows: list[RowConfig], entries: Any, blocks: list[dict[str, Any]], directory: Path
) -> tuple[list[RowConfig], list[str]]:
    """Return the rows of `blocks` with their published results, and a note if any is unused."""
    if not (entries := wrap_in_list(entries)):
        return rows, []
    trials = [row.trial for row in rows]
    if any("published_for" in block for block in blocks):
        trials = [trial for block in blocks for trial in _parse_published_trials(block, directory)]
    with prefix_errors("published"):
        rows = attach_published(rows, entries, trials)
    used_count = sum(row.published is not None for row in rows)
    has_unused = used_count < sum(entry is not None for entry in entries)
    return rows, [_UNUSED_PUBLISHED_NOTE] if has_unused else []


def _merge_blocks(inherited: dict[str, Any], block: dict[str, Any]) -> dict[str, Any]:
    """Return `block` with the keys that it inherits. `published_for` is inherited key by key."""
    merged = inherited | block
    outer, inner = inherited.get("published_for"), block.get("published_for")
    if isinstance(outer, dict) and isinstance(inner, dict):
        merged["published_for"] = outer | inner
    return merged


def _parse_rows(block: dict[str, Any]) -> list[RowConfig]:
    trials, options = _parse_trials(block), _parse_options(block)
    with prefix_errors("spread"):
        sensitivity = Sensitivity.from_mapping(block.get("spread"))
        if sensitivity.seeds and any(t.protocol.sampling.placement != "random" for t in trials):
            raise TexentError("`seeds` requires windows with `placement=random`.")
        if sensitivity.class_sets and not all(t.protocol.dataset.classes for t in trials):
            raise TexentError("`class_sets` requires the data set's `classes`.")
        for trial in trials:
            list_conventions(trial.protocol, sensitivity)  # Validates them before any work.
    flags = options.training_accuracy, options.robustness, options.explain
    return [RowConfig(trial, sensitivity, *flags) for trial in trials]


def _check_figure(figure: FigureConfig, trials: list[Trial]) -> None:
    """Raise an error, before any work, if the trials lack what the figure draws."""
    if not trials and figure.kind == "conventions":
        raise TexentError("a conventions figure requires `placements` in `spread`.")
    if not trials:
        raise TexentError("a sweep figure requires a descriptor with choose: best.")
    max_panels = 200 if figure.kind in ("ranking", *_ROW_FIGURE_KINDS) else 24
    limits.check_range("the number of panels", len(trials), 1, max_panels)
    if required := _REQUIRED_TRANSFORMS.get(figure.kind):
        for trial in trials:
            transforms = trial.method.candidates[0].transforms
            if not transforms or transforms[0].name != required:
                raise TexentError(f"a {figure.kind} figure requires the transform {required}.")


def _parse_figures(
    entries: Any, block: dict[str, Any], rows: list[RowConfig], skip_unsupported: bool
) -> list[tuple[FigureConfig, list[Trial]]]:
    """Return each figure with its trials. `skip_unsupported` suits a modified paper's config."""
    figures = []
    with prefix_errors("figures"):
        for entry in wrap_in_list(entries):
            keys = dict(entry) if isinstance(entry, dict) else {"kind": entry}
            overrides = {key: keys.pop(key) for key in TRIAL_KEYS[1:] if key in keys}
            figure = FigureConfig.from_mapping(keys)
            if overrides and figure.kind in _ROW_FIGURE_KINDS:
                raise TexentError(f"a {figure.kind} figure cannot set `{next(iter(overrides))}`.")
            trials = _parse_trials(block | overrides) if overrides else [row.trial for row in rows]
            if figure.kind == "sweep":
                trials = [trial for trial in trials if len(trial.method.candidates) > 1]
            if figure.kind == "conventions":
                trials = [row.trial for row in rows if row.sensitivity.placements]
            try:
                _check_figure(figure, trials)
            except TexentError:
                if skip_unsupported:
                    continue
                raise
            figures.append((figure, trials))
    return figures


def _name_figures(
    figures: list[tuple[FigureConfig, list[Trial]]],
) -> list[tuple[FigureConfig, list[Trial]]]:
    limits.check_range("the number of figures", len(figures), 0, limits.MAX_FIGURES)
    named = [
        (figure.replace(name=figure.name or f"{figure.kind}-{number}"), trials)
        for number, (figure, trials) in enumerate(figures, 1)
    ]
    if len({figure.name for figure, _ in named}) < len(named):
        raise TexentError("figures: two have the same name.")
    return named


def _normalize_block(data: Any, keys: tuple[str, ...], directory: Path) -> dict[str, Any]:
    block = match_keys(data, keys)
    if "dataset" in block:
        block["dataset"] = normalize_dataset_entry(block["dataset"], directory)
    if "descriptor" in block:
        block["descriptor"] = resolve_descriptor_paths(block["descriptor"], directory)
    return block


def _parse_text(key: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise TexentError(f"`{key}` must be text, not '{value}'.")
    return str(value)


def parse_config(data: Any, name: str, directory: Path) -> Experiment:
    """Return the experiment that `data` describes. Relative paths start at `directory`."""
    top = _normalize_block(data, TOP_KEYS, directory)
    inherited = {key: top[key] for key in _INHERITED_KEYS if key in top}
    rows = [] if "experiments" in top else _parse_rows(inherited)
    figures, blocks, notes = [], [], []
    for number, entry in enumerate(wrap_in_list(top.get("experiments")), 1):
        with prefix_errors(f"experiment {number}"):
            blocks.append(block := _normalize_block(entry, BLOCK_KEYS, directory))
            merged = _merge_blocks(inherited, block)
            block_rows, block_notes = _attach_published(
                _parse_rows(merged), block.get("published"), [merged], directory
            )
            rows += block_rows
            notes += block_notes
            figures += _parse_figures(block.get("figures"), merged, block_rows, bool(block_notes))
        limits.check_range("the number of rows", len(rows), 1, limits.MAX_SWEEP_SIZE)
    candidate_count = sum(len(row.trial.method.candidates) for row in rows)
    limits.check_range("the number of candidates", candidate_count, 1, limits.MAX_CANDIDATES)
    merged_blocks = [_merge_blocks(inherited, block) for block in blocks] or [inherited]
    rows, top_notes = _attach_published(rows, top.get("published"), merged_blocks, directory)
    notes += top_notes
    protocols = list(dict.fromkeys(row.trial.protocol for row in rows))
    rows.sort(key=lambda row: protocols.index(row.trial.protocol))  # Compared methods are adjacent.
    figures += _parse_figures(top.get("figures"), inherited, rows, bool(notes))
    notes += [_parse_text("notes", note) for note in wrap_in_list(top.get("notes"))]
    return Experiment(
        name=name,
        title=_parse_text("title", name if top.get("title") is None else top["title"]),
        rows=rows,
        config=convert_plain_data(top | {"experiments": blocks} if blocks else top),
        notes=list(dict.fromkeys(notes)),
        figures=_name_figures(figures),
    )
