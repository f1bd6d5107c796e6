"""The CSV files of a run: predictions, confusion matrices and related images."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import orjson

from texent._utils.arrays import Array
from texent._utils.text import format_csv
from texent.experiments.trials import TrialResult
from texent.learning.data import LabelledData
from texent.learning.metrics import compute_placements

_PREDICTION_COLUMNS = "result", "path", "label", "row", "column", "fold", "predicted", "probability"
# A run that exceeds both limits gets placement values instead of a column per class.
_MAX_DENSE_CLASS_COUNT = 20
_MAX_DENSE_CELL_COUNT = 10**6


def _format_text_rows(rows: Iterable[Iterable[object]]) -> list[str]:
    return format_csv(rows).split("\n")[:-1]


def _format_numeric_rows(matrix: Array) -> list[str]:
    """Return each row's numbers at full precision, with an empty cell for NaN."""
    text = orjson.dumps(np.ascontiguousarray(matrix), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text[2:-2].replace("null", "").split("],[")


def _get_classes(result: TrialResult) -> list[str]:
    samples = result.data.samples
    return samples.classes if samples.targets is None else []


def list_group_names(data: LabelledData) -> list[str]:
    """Return each image's group: its given name if all groups have one, else a number from 1."""
    records, samples = data.table.records, data.samples
    groups = np.zeros(len(records), int)
    groups[samples.images] = samples.groups
    given: dict[int, str] = {}
    for group, record in zip(groups.tolist(), records, strict=True):
        given[group] = given.get(group) or record.source.group
    if not all(given.values()):
        given = {group: str(number) for number, group in enumerate(given, 1)}
    return [given[group] for group in groups.tolist()]


def _compute_numeric_columns(result: TrialResult, rows: Array, columns: list[str]) -> Array:
    """Return the values of the `columns` after `group`, with NaN where one does not apply."""
    samples, outputs = result.data.samples, [outputs for _, outputs in result.predictions]
    indices = {name: index for index, name in enumerate(columns)}
    values = np.full((len(rows), len(columns)), np.nan)
    if samples.targets is not None:
        values[:, indices["target"]] = samples.targets[rows]
    elif "placement" in indices:
        y = samples.y[rows]
        values[:, indices["placement"]] = compute_placements(y, outputs, np.unique(y))
    else:
        values[:, [indices[f"p_{name}"] for name in samples.classes]] = np.concatenate(outputs)
    return values


def _format_decisions(result: TrialResult) -> Iterator[str]:
    """Yield the cells `fold`, `predicted` and `probability` of each prediction."""
    classes = _format_text_rows([name] for name in _get_classes(result))
    for fold, (_, outputs) in enumerate(result.predictions, 1):
        decisions = result.data.task.convert_outputs(outputs).tolist()
        if classes:
            confidences = outputs.max(axis=1).round(4).tolist()
            for index, confidence in zip(decisions, confidences, strict=True):
                yield f"{fold},{classes[index]},{confidence}"
        else:
            yield from (f"{fold},{value}," for value in decisions)


def _list_numeric_columns(results: Sequence[TrialResult]) -> list[str]:
    classes = dict.fromkeys(name for result in results for name in _get_classes(result))
    row_count = sum(len(rows) for result in results for rows, _ in result.predictions)
    columns = [] if all(map(_get_classes, results)) else ["target"]
    if len(classes) > _MAX_DENSE_CLASS_COUNT and row_count * len(classes) > _MAX_DENSE_CELL_COUNT:
        return [*columns, "placement"]
    return columns + [f"p_{name}" for name in classes]


def format_predictions(results: Sequence[TrialResult]) -> str:
    """Return `predictions.csv`, with a row for each prediction that the main scores count."""
    columns = _list_numeric_columns(results)
    lines = _format_text_rows([[*_PREDICTION_COLUMNS, "group", *columns]])
    cells_by_data = {
        key: (
            _format_text_rows((record.name, record.label) for record in data.table.records),
            _format_text_rows([name] for name in list_group_names(data)),
        )
        for key, data in {id(result.data): result.data for result in results}.items()
    }
    for number, result in enumerate(results, 1):
        samples, (names, groups) = result.data.samples, cells_by_data[id(result.data)]
        rows = np.concatenate([rows for rows, _ in result.predictions])
        lines += [
            f"{number},{names[image]},{corner},{decision},{groups[image]},{values}"
            for image, corner, decision, values in zip(
                samples.images[rows].tolist(),
                _format_numeric_rows(samples.corners[rows]),
                _format_decisions(result),
                _format_numeric_rows(_compute_numeric_columns(result, rows, columns)),
                strict=True,
            )
        ]
    return "\n".join([*lines, ""])


def format_confusion_matrix(confusion: Array, classes: Sequence[str]) -> str:
    """Return a confusion matrix as CSV, with true classes in rows."""
    rows = _format_text_rows([name] for name in classes), _format_numeric_rows(confusion)
    lines = (f"{name},{counts}\n" for name, counts in zip(*rows, strict=True))
    return format_csv([["true \\ predicted", *classes]]) + "".join(lines)


def format_related_images(results: Sequence[TrialResult]) -> str | None:
    """Return `related.csv`, with a row per detected link, or None if there is no link."""
    rows: dict[tuple[str, ...], None] = {}
    for data in {id(result.data): result.data for result in results if result.data.links}.values():
        records, groups = data.table.records, list_group_names(data)
        for index, other_index, reason in data.links:
            first, second = records[index], records[other_index]
            images = first.name, first.label, second.name, second.label
            rows[data.index.name, *images, reason, groups[index]] = None
    header = "dataset", "path", "label", "related_path", "related_label", "reason", "group"
    return format_csv([header, *rows]) if rows else None
