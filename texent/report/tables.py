"""Lays out a results document as tables and sentences, which every output format shares."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from texent._utils.arrays import Array
from texent._utils.errors import format_count, format_truncated_list
from texent._utils.text import escape_control_characters
from texent.images.image import GREY, RGB
from texent.report import columns
from texent.report.columns import Column, Record

DATASET_HEADING = "Data set"
COLUMN_GAP = 2
_MAX_LISTED_FEATURES = 8
_MAX_ERROR_ROWS = 10
_PREPOSITIONS = {"descriptor": "", "classifier": "with", "dataset": "on"}
_AGGREGATE_CAPTIONS = {
    "images": "Per image, from the mean output of its windows",
    "groups": "Per group, from the mean output of its images",
}


class _Subject(NamedTuple):
    """The names of the row or the data set that a message is about."""

    dataset: str
    descriptor: str = ""
    classifier: str = ""


class TextTable(NamedTuple):
    """A table of formatted cells, which still have to be escaped for their output format."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    text_column_count: int  # The columns that follow these hold numbers.
    legend: tuple[tuple[str, str], ...] = ()  # headings and their explanations

    def select_columns(self, indices: Sequence[int]) -> TextTable:
        """Return the table with only the columns `indices`."""
        header = [self.header[index] for index in indices]
        return self._replace(
            header=header,
            rows=[[row[index] for index in indices] for row in self.rows],
            legend=tuple(entry for entry in self.legend if entry[0] in header),
        )

    def measure_width(self) -> int:
        """Return the width in terminal cells."""
        columns = zip(self.header, *self.rows, strict=True)
        widths = [max(cell_len(escape_control_characters(c)) for c in cells) for cells in columns]
        return sum(widths) + COLUMN_GAP * (len(widths) - 1)

    def split_columns(self, max_width: int) -> list[TextTable]:
        """Split a table that exceeds `max_width` into several, each with the text columns."""
        text_indices = list(range(self.text_column_count))
        parts = [[*text_indices, self.text_column_count]]
        for index in range(self.text_column_count + 1, len(self.header)):
            if self.select_columns([*parts[-1], index]).measure_width() > max_width:
                parts.append(text_indices.copy())
            parts[-1].append(index)
        first, *others = map(self.select_columns, parts)
        return [first, *(part._replace(caption="") for part in others)]


def _list_dataset_names(document: Record) -> list[str]:
    """Return each row's data set, with the protocol's number if the name has several."""
    protocols = defaultdict(set)
    for row in document["rows"]:
        protocols[row["dataset"]].add(row["protocol"])
    return [
        f"{row['dataset']} [{row['protocol'] + 1}]"
        if len(protocols[row["dataset"]]) > 1
        else row["dataset"]
        for row in document["rows"]
    ]


def _get_name_columns(document: Record) -> tuple[dict[str, list[str]], list[str]]:
    """Return the columns that identify the rows, and the names that all rows share."""
    names = {
        DATASET_HEADING: _list_dataset_names(document),
        "Descriptor": [row["descriptor"] for row in document["rows"]],
        "Classifier": [row["classifier"] for row in document["rows"]],
    }
    constant_headings = [
        key for key in (DATASET_HEADING, "Classifier") if len(set(names[key])) == 1
    ]
    shared_names = [names.pop(heading)[0] for heading in constant_headings]
    return names, shared_names


def _build_table(
    document: Record, caption: str, value_columns: Sequence[Column], key: str | None = None
) -> TextTable:
    """Tabulate the rows, or their records under `key`, without empty rows or columns."""
    records = [row.get(key) or {} for row in document["rows"]] if key else document["rows"]
    names, _ = _get_name_columns(document)
    filled = {
        column: cells for column in value_columns if any(cells := column.format_cells(records))
    }
    rows = (list(row) for row in zip(*names.values(), *filled.values(), strict=True))
    return TextTable(
        caption,
        [*names, *(column.heading for column in filled)],
        [row for row in rows if any(row[len(names) :])],
        len(names),
        tuple((column.heading, column.legend) for column in filled if column.legend),
    )


def has_published_results(document: Record) -> bool:
    """Return whether any row is compared with a paper."""
    return any(row["published"] is not None for row in document["rows"])


def build_main_table(document: Record) -> TextTable:
    """Return the primary metric of each row, beside the published value or with its interval."""
    is_classification = any("accuracy" in row for row in document["rows"])
    caption = "Accuracy in percent" if is_classification else "Coefficient of determination"
    if shared_names := _get_name_columns(document)[1]:
        caption += f": {', '.join(shared_names)}"
    value_columns = columns.REPRODUCTION if has_published_results(document) else columns.COMPARISON
    return _build_table(document, caption, value_columns)


def build_result_tables(document: Record, with_fold_statistics: bool = True) -> list[TextTable]:
    """Return the main table, the details, and the tables of any further scores.

    Parameters
    ----------
    document : dict
        The contents of ``results.json``.
    with_fold_statistics : bool, default True
        Whether a comparison with a paper includes the table of standard deviations and of
        secondary scores.
    """
    rows, tables = document["rows"], [build_main_table(document)]
    if not has_published_results(document):
        details = [*columns.SECONDARY_SCORES, *columns.DETAILS, columns.FOLD_STD]
        tables.append(_build_table(document, "Details", details))
    else:
        caption = "Details, with the paper's value in parentheses where it differs"
        tables.append(_build_table(document, caption, columns.DETAILS))
        if with_fold_statistics:
            caption = "Standard deviations over folds and other scores, for the config's own seed"
            statistics = [*columns.FOLD_STATISTICS, *columns.SECONDARY_SCORES]
            tables.append(_build_table(document, caption, statistics))
    for key, caption in _AGGREGATE_CAPTIONS.items():
        tables.append(_build_table(document, caption, columns.AGGREGATE_SCORES, key))
    metric = "accuracy" if any("accuracy" in row for row in rows) else "R²"
    caption = f"Robustness: {metric} on perturbed test images"
    tables.append(_build_table(document, caption, columns.list_robustness_columns(rows)))
    return [table for table in tables if table.rows]


def list_legends(tables: Iterable[TextTable]) -> list[str]:
    """Return the explanation of each column of `tables` that has one."""
    entries = dict.fromkeys(entry for table in tables for entry in table.legend)
    return [f"{heading}: {explanation}" for heading, explanation in entries]


def join_phrases(phrases: Iterable[str], conjunction: str = "and") -> str:
    """Join the distinct `phrases` as in "a, b and c"."""
    *leading, last = dict.fromkeys(phrases)
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def _name_subjects(selected: Sequence[_Subject], subjects: Sequence[_Subject]) -> str:
    """Return a phrase that identifies `selected` among `subjects`, or "" if it is all of them.

    The phrase has the form "a and b with lda on leaves", without the parts that exclude nothing.
    """
    values = {key: [getattr(subject, key) for subject in selected] for key in _PREPOSITIONS}

    def is_exact(keys: Iterable[str]) -> bool:
        allowed = {key: set(values[key]) for key in keys}
        return set(selected) == {
            subject
            for subject in subjects
            if all(getattr(subject, key) in names for key, names in allowed.items())
        }

    if not is_exact(values):
        key = "dataset" if len(set(values["dataset"])) > 1 else "classifier"
        return "; ".join(
            _name_subjects([item for item in selected if getattr(item, key) == name], subjects)
            for name in dict.fromkeys(values[key])
        )
    for key in "classifier", "dataset", "descriptor":
        if is_exact(values.keys() - {key}):
            del values[key]
    words = [word for key in values for word in (_PREPOSITIONS[key], join_phrases(values[key]))]
    return " ".join(words[1:])


def _merge_messages(
    messages: Iterable[tuple[_Subject, str]], subjects: Sequence[_Subject]
) -> list[str]:
    """Return each distinct message once, after its subjects unless it applies to all."""
    selections = defaultdict(list)
    for subject, message in messages:
        selections[message].append(subject)
    return [
        f"{names}: {message}" if (names := _name_subjects(selected, subjects)) else message
        for message, selected in selections.items()
    ]


def list_remarks(document: Record) -> list[str]:
    """Return the remarks on rows, followed by the notes of the config."""
    subjects = [
        _Subject(name, row["descriptor"], row["classifier"])
        for name, row in zip(_list_dataset_names(document), document["rows"], strict=True)
    ]
    messages = []
    for subject, row in zip(subjects, document["rows"], strict=True):
        messages += [(subject, remark) for remark in row["remarks"]]
        if kept := [name.partition("_")[2] or name for name in row.get("kept", [])]:
            messages.append(
                (subject, f"Keeps {format_truncated_list(kept, _MAX_LISTED_FEATURES)}.")
            )
        if positive_class := row.get("positive_class"):
            messages.append((subject, f"The positive class is {positive_class}."))
    return list(dict.fromkeys([*_merge_messages(messages, subjects), *document["notes"]]))


def list_footnotes(document: Record) -> list[str]:
    """Return the legends of all result tables, the remarks and the notes."""
    return [*list_legends(build_result_tables(document)), *list_remarks(document)]


def _describe_samples(summary: Record) -> str:
    count = format_count(summary["images"], "region" if summary.get("regions") else "image")
    if targets := summary.get("targets"):
        return f"{count} with targets from {targets[0]:g} to {targets[1]:g}"
    sizes = list(filter(None, summary["classes"].values()))  # A scored model may know more classes.
    smallest, largest = min(sizes), max(sizes)
    class_size = str(smallest) if smallest == largest else f"{smallest} to {largest}"
    return f"{count} in {format_count(len(sizes), 'class')} of {class_size}"


def _describe_pixels(summary: Record) -> str:
    channels = summary.get("channels") or (RGB if summary["colour"] else GREY)
    layouts = {GREY: "grey", RGB: "colour"}
    layout = layouts.get(tuple(channels), f"channels {format_truncated_list(channels)}")
    depth = " and ".join(summary["depth"])
    if summary["range"]:
        depth += f" (range {summary['range']})"
    return f"{format_truncated_list(summary['sizes'], 3)}, {layout}, {depth}"


def _summarize_data(summary: Record) -> str:
    clauses = [_describe_samples(summary), _describe_pixels(summary)]
    if summary["masks"]:
        clauses.append(f"{summary['masks']:,} with masks")
    clauses.append(format_count(summary["duplicates"], "duplicate"))
    if (group_count := summary.get("groups")) and group_count < summary["images"]:
        clauses.append(format_count(group_count, "group"))
    if summary["samples"] > summary["images"]:
        windows = f"{summary['samples']:,} windows of {summary['window']}"
        clauses.append(f"{windows}, averaged per image" if summary.get("tiled") else windows)
    return "; ".join(clauses) + "."


def describe_data(summary: Record) -> list[str]:
    """Return sentences about the data of a protocol or a model, of any stored format."""
    return [f"{summary['name']}: {_summarize_data(summary)}", *summary["notes"]]


def describe_protocols(document: Record) -> list[str]:
    """Return sentences about the data and splits, each once for all protocols that share it."""
    indices = (row["protocol"] for row in document["rows"])
    names = dict(zip(indices, _list_dataset_names(document), strict=True))
    sentences, notes, splits = [], [], []
    for index, name in names.items():
        protocol = document["protocols"][index]
        sentences.append(f"{name}: {_summarize_data(protocol)}")
        notes += [(_Subject(name), note) for note in protocol["notes"]]
        splits.append((_Subject(name), protocol["split"]))
    for row in document["rows"]:
        if "leak_free" in row:
            split = document["protocols"][row["leak_free"]["protocol"]]["split"]
            if split != document["protocols"][row["protocol"]]["split"]:
                splits.append(
                    (_Subject(names[row["protocol"]]), f"For the leak-free score: {split}")
                )
    return sentences + _merge_messages([*notes, *splits], list(map(_Subject, names.values())))


def _format_percentage(count: int, total: int) -> str:
    return f"{100 * count / total:.1f}" if total else "–"


def build_class_table(
    confusion: Array, classes: list[str], max_class_count: int | None = None
) -> TextTable:
    """Return each class's precision and recall. Above `max_class_count`, list only the worst."""
    correct, tested, predicted = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    order, caption = np.arange(len(classes)), "Per class, in percent"
    if max_class_count and len(classes) > max_class_count:
        order = np.argsort(correct / tested.clip(1), kind="stable")
        order = order[(correct < tested)[order]][:_MAX_ERROR_ROWS]
        perfect_count = np.count_nonzero((correct == tested) & (tested > 0))
        caption = f"Lowest recall ({perfect_count} of {len(classes)} classes have no error)"
    rows = [
        [
            classes[index],
            str(tested[index]),
            _format_percentage(correct[index], predicted[index]),
            _format_percentage(correct[index], tested[index]),
        ]
        for index in order
    ]
    return TextTable(caption, ["Class", "Tested", "Precision", "Recall"], rows, 1)


def build_confusion_table(confusion: Array, classes: list[str]) -> TextTable:
    """Return the confusion matrix, with the true classes in rows."""
    rows = [
        [label, *map(str, counts)]
        for label, counts in zip(classes, confusion.tolist(), strict=True)
    ]
    return TextTable("Confusion matrix", ["true \\ predicted", *classes], rows, 1)


def build_confused_pairs_table(confusion: Array, classes: list[str]) -> TextTable:
    """Return the most frequent errors."""
    errors = confusion * ~np.eye(len(classes), dtype=bool)
    row_count = min(_MAX_ERROR_ROWS, np.count_nonzero(errors))
    flat_indices = np.argsort(-errors, axis=None, kind="stable")[:row_count]
    rows = [
        [classes[true], classes[predicted], f"{errors[true, predicted]} of {confusion[true].sum()}"]
        for true, predicted in (divmod(int(index), len(classes)) for index in flat_indices)
    ]
    return TextTable("Most confused", ["True class", "Predicted", "Count"], rows, 2)
