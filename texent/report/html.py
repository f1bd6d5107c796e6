"""The report: one HTML page that needs no other file."""

import base64
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from texent.experiments.examples import Examples, PredictionError, collect_examples
from texent.experiments.results import Record, Results, format_primary_score
from texent.experiments.trials import TrialResult
from texent.report import tables
from texent.report.diagrams import sort_by_score
from texent.report.methods import MethodsSection
from texent.report.templating import load_template

_MAX_DETAILED_ROW_COUNT = 40
_MAX_DETAILED_CELL_COUNT = 10**6  # of the confusion matrices of the rows other than the best
_MAX_LISTED_CLASS_COUNT = 20
_MAX_BEST_CLASS_COUNT = 40  # listed for the best row


class _Card(NamedTuple):
    """A thumbnail with its caption. `image` is empty if the file could not be read again."""

    image: str
    heading: str
    name: str


def _encode_data_url(data: bytes, subtype: str) -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(data).decode()}"


def _format_true_value(result: TrialResult, row: int) -> str:
    samples = result.data.samples
    if samples.targets is None:
        return str(samples.classes[samples.y[row]])
    return f"{samples.targets[row]:.4g}"


def _build_card(result: TrialResult, examples: Examples, row: int, heading: str) -> _Card:
    table, thumbnail = result.data.table, examples.thumbnails.get(row)
    name = table.records[table.image_indices[row]].name
    if len(table.corners) > len(table.records) and not result.is_scored_per_image:
        name += f" at row {table.corners[row, 0]}, column {table.corners[row, 1]}"
    return _Card(_encode_data_url(thumbnail, "jpeg") if thumbnail else "", heading, name)


def _build_error_cards(
    result: TrialResult, examples: Examples, error: PredictionError
) -> list[_Card]:
    samples, outputs = result.data.samples, error.outputs
    if samples.targets is None:
        predicted = f"{samples.classes[outputs.argmax()]} ({outputs.max():.2f})"
    else:
        predicted = f"{outputs[0]:.4g}"
    heading = f"{_format_true_value(result, error.row)}, predicted as {predicted}"
    return [
        _build_card(result, examples, error.row, heading),
        *(
            _build_card(result, examples, row, _format_true_value(result, row))
            for row in error.neighbours
        ),
    ]


def _build_gallery(result: TrialResult) -> dict[str, Any]:
    examples, samples = collect_examples(result), result.data.samples
    return {
        "is_regression": samples.targets is not None,
        "class_count": len(set(samples.y.tolist())),
        "classes": [
            [_build_card(result, examples, row, _format_true_value(result, row)) for row in rows]
            for rows in examples.by_class.values()
        ],
        "errors": [_build_error_cards(result, examples, error) for error in examples.errors],
        "error_count": examples.error_count,
        "has_neighbours": any(error.neighbours for error in examples.errors),
    }


def _get_row_title(row: Record) -> str:
    return (
        f"{row['dataset']}: {row['descriptor']}, {row['classifier']} ({format_primary_score(row)})"
    )


def _list_class_tables(results: Results, ranked: list[int]) -> list[tuple[str, list[Any]]]:
    """Return the title and the per-class tables of the best rows, starting with the best."""
    sections: list[tuple[str, list[Any]]] = []
    cell_count = 0
    for index in ranked[:_MAX_DETAILED_ROW_COUNT]:
        result = results.trial_results[index]
        if result.data.samples.targets is not None:
            continue
        classes = result.data.samples.classes
        cell_count += len(classes) ** 2
        if sections and cell_count > _MAX_DETAILED_CELL_COUNT:
            break
        class_tables = (
            tables.build_confused_pairs_table(result.confusion, classes),
            tables.build_class_table(
                result.confusion,
                classes,
                _MAX_LISTED_CLASS_COUNT if sections else _MAX_BEST_CLASS_COUNT,
            ),
        )
        title = _get_row_title(results.rows[index])
        sections.append((title, [table for table in class_tables if table.rows]))
    return sections


def format_html(
    results: Results,
    figures: Mapping[str, bytes],
    diagrams: Mapping[str, str],
    methods: MethodsSection,
) -> str:
    """Return the report.

    Parameters
    ----------
    results : Results
        The scores and predictions.
    figures : mapping
        The files of the config's figures, by relative path.
    diagrams : mapping
        SVG documents, which are embedded without escaping.
    methods : MethodsSection
        The methods paragraph and its references.
    """
    document, rows = results.document, results.rows
    ranked = sort_by_score(rows, range(len(rows)))
    provenance = json.dumps(results.provenance, indent=2, ensure_ascii=False)
    return load_template("report.html").render(
        title=document["title"],
        result_tables=tables.build_result_tables(document),
        footnotes=tables.list_footnotes(document),
        protocols=tables.describe_protocols(document),
        figures=[
            (figure.title, _encode_data_url(figures[f"figures/{figure.name}.png"], "png"))
            for figure, _ in results.figures
        ],
        diagrams=diagrams,
        class_tables=_list_class_tables(results, ranked),
        best_title=_get_row_title(rows[ranked[0]]),
        gallery=_build_gallery(results.trial_results[ranked[0]]),
        methods=methods,
        provenance=provenance.splitlines(),
    )
