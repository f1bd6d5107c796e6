"""Writes the files of a run, without replacing any file that a user wrote or edited."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from texent._utils.errors import TexentError, format_truncated_list
from texent._utils.files import DEFAULT_RESULTS_DIRECTORY, StrPath, check_writable, expand_path
from texent.experiments.config import Experiment
from texent.experiments.results import Results
from texent.experiments.yaml_io import format_yaml
from texent.report import csv_files, markup, ownership
from texent.report.diagrams import DIAGRAM_NAMES, draw_diagrams
from texent.report.html import format_html
from texent.report.methods import build_methods_section

_CONFIG_NAME = "config.yaml"
_COMMON_NAMES = (
    *("results.json", ownership.PROVENANCE_NAME, "report.html", "predictions.csv", "related.csv"),
    *("table.md", "table.csv", "table.tex", "methods.md", "references.bib"),
)


def _is_run_in_place(experiment: Experiment, directory: Path) -> bool:
    """Return whether `experiment` was loaded from the `config.yaml` of `directory`."""
    return experiment.file == (directory / _CONFIG_NAME).resolve()


def _list_possible_names(experiment: Experiment, directory: Path) -> list[str]:
    """Return every file that the run may write. Some depend on the data and the results."""
    names = [*_COMMON_NAMES, *(f"figures/{name}.svg" for name in DIAGRAM_NAMES)]
    names += [f"confusion/{index + 1}.csv" for index in range(len(experiment.rows))]
    for figure, _ in experiment.figures:
        names += [f"figures/{figure.name}.png", f"figures/{figure.name}.pdf"]
    if experiment.is_repeatable and not _is_run_in_place(experiment, directory):
        names.append(_CONFIG_NAME)
    return names


def _check_replaceable(
    directory: Path, names: Iterable[str], replaceable: Mapping[str, str]
) -> None:
    if user_files := ownership.list_user_files(directory, names, replaceable):
        raise TexentError(
            f"{directory}: holds {format_truncated_list(user_files)}, which texent did not write "
            "or which changed since. Choose another `out`, or move those files."
        )


def _check_directory(directory: Path, experiment: Experiment) -> None:
    """Raise an error unless the run can write to `directory` without the loss of a user's file."""
    names = _list_possible_names(experiment, directory)
    for parent in dict.fromkeys((directory / name).parent for name in names):
        check_writable(parent, directory=True)
    _check_replaceable(directory, names, ownership.find_replaceable_files(directory))
    if _is_run_in_place(experiment, directory):
        from texent.experiments.loader import load_config

        if load_config(directory / _CONFIG_NAME).config != experiment.config:
            raise TexentError(
                f"{directory}: its {_CONFIG_NAME} would not repeat a run with `overrides`. "
                "Choose another `out`, or edit the config."
            )


def _is_available(directory: Path, experiment: Experiment) -> bool:
    """Return whether `directory` holds neither a user's files nor the results of other data."""
    if directory.is_file():
        return False
    if config := ownership.read_provenance(directory).get("config"):
        paths = {path for row in experiment.rows if (path := row.trial.protocol.dataset.path)}
        if any(json.dumps(path) not in json.dumps(config) for path in paths):
            return False
    names = _list_possible_names(experiment, directory)
    subdirectories = {(directory / name).parent for name in names}
    return not any(map(Path.is_file, subdirectories)) and not ownership.list_user_files(
        directory, names, ownership.find_replaceable_files(directory)
    )


def _find_default_directory(experiment: Experiment) -> Path:
    # The name may be a title, which must remain one component of the path.
    file, name = experiment.file, re.sub(r"[/\\]|^\.{0,2}$", "_", experiment.name)
    if file and file.name == _CONFIG_NAME:  # Every saved config has this name.
        name = f"{file.parent.name}-again"
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    directories = (Path(DEFAULT_RESULTS_DIRECTORY, name) for name in names)
    return next(directory for directory in directories if _is_available(directory, experiment))


def resolve_results_directory(out: StrPath | bool | None, experiment: Experiment) -> Path | None:
    """Return the directory that `out` stands for, after checking that a run may write there."""
    if out is None or out is False:
        return None
    directory = _find_default_directory(experiment) if out is True else expand_path(out)
    _check_directory(directory, experiment)
    return directory


def _build_contents(results: Results) -> dict[str, str | bytes]:
    """Return every file of the run except `provenance.json`, by relative path."""
    document, trial_results, figures = results.document, results.trial_results, {}
    if results.figures:
        from texent.report.figures import draw_figures  # imports matplotlib

        figures = draw_figures(results.figures)
    diagrams, methods = draw_diagrams(results), build_methods_section(results)
    contents: dict[str, str | bytes] = {
        **figures,
        **{f"figures/{name}.svg": svg for name, svg in diagrams.items()},
        "report.html": format_html(results, figures, diagrams, methods),
        "table.md": markup.format_markdown(document),
        "table.csv": markup.format_table_csv(document),
        "table.tex": markup.format_latex(document),
        "methods.md": methods.to_markdown(),
        "references.bib": methods.to_bibtex(),
        "predictions.csv": csv_files.format_predictions(trial_results),
    }
    for number, result in enumerate(trial_results, 1):
        if result.data.samples.targets is None:
            contents[f"confusion/{number}.csv"] = csv_files.format_confusion_matrix(
                result.confusion, result.data.samples.classes
            )
    if related := csv_files.format_related_images(trial_results):
        contents["related.csv"] = related
    if results.experiment.is_repeatable:
        contents[_CONFIG_NAME] = format_yaml(results.experiment.config)
    # The two JSON files come last, so they are in place first: the data set scanner recognizes a
    # run's figures by them.
    return contents | {"results.json": ownership.format_json(document)}


def save_results(results: Results, directory: Path) -> None:
    """Write the files of a run, delete the unedited ones of an earlier run, and set `directory`."""
    contents = _build_contents(results)
    provenance = ownership.add_file_digests(results.provenance, contents)
    contents[ownership.PROVENANCE_NAME] = ownership.format_json(provenance)
    replaceable = ownership.find_replaceable_files(directory)
    if _is_run_in_place(results.experiment, directory):
        del contents[_CONFIG_NAME]
        replaceable.pop(_CONFIG_NAME, None)
    _check_replaceable(directory, contents, replaceable)  # A file may have changed during the run.
    ownership.replace_run_files(directory, contents, replaceable)
    results.directory, results.provenance = directory, provenance
