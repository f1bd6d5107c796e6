"""Prints results in the terminal. Every cell is plain text, never markup."""

import shutil
import sys
from collections.abc import Callable
from itertools import groupby

from rich import box
from rich.columns import Columns
from rich.console import Console
from rich.table import Table
from rich.text import Text

from texent._utils.text import escape_control_characters
from texent.experiments.results import Results
from texent.report import tables
from texent.report.tables import TextTable

_VERDICT_STYLES = {"agrees": "green", "gap": "red"}
_PIPE_WIDTH = 200
_MAX_SPLIT_ROW_COUNT = 12  # A longer table of details omits the columns that do not fit.
_MAX_LISTED_CLASSES = 20


def _create_console() -> Console:
    """Return a console for stdout. Sentences are wrapped on a terminal, but not in a pipe."""
    is_terminal = sys.stdout.isatty()
    width = shutil.get_terminal_size().columns if is_terminal else _PIPE_WIDTH
    return Console(
        width=width, soft_wrap=not is_terminal, highlight=False, markup=False, emoji=False
    )


def _convert_table(table: TextTable, console_width: int) -> Table:
    caption = Text(escape_control_characters(table.caption))
    converted = Table(
        title=caption,
        title_justify="left",
        min_width=min(caption.cell_len, console_width),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, tables.COLUMN_GAP - 1, 0, 0),  # The box adds one space.
    )
    for index, heading in enumerate(table.header):
        is_text = index < table.text_column_count
        converted.add_column(
            Text(escape_control_characters(heading)),
            justify="left" if is_text else "right",
            overflow="fold",
            no_wrap=not is_text,
        )
    for row in table.rows:
        cells = [Text(escape_control_characters(cell)) for cell in row]
        if "Verdict" in table.header[table.text_column_count :]:
            verdict = cells[table.header.index("Verdict")]
            verdict.stylize(_VERDICT_STYLES.get(verdict.plain, ""))
        converted.add_row(*cells)
    return converted


def _fold_dataset_column(table: TextTable, max_width: int) -> TextTable:
    """Replace the column of data sets with subheadings, if the table exceeds `max_width`."""
    if table.header[0] != tables.DATASET_HEADING or table.measure_width() <= max_width:
        return table
    rows = []
    for name, group in groupby(table.rows, lambda row: row[0]):
        rows.append([name, *[""] * (len(table.header) - 2)])
        rows += [[f"  {descriptor}", *cells] for _, descriptor, *cells in group]
    text_column_count = table.text_column_count - 1
    return table._replace(header=table.header[1:], rows=rows, text_column_count=text_column_count)


def _add_time_column(details: TextTable, results: Results) -> TextTable:
    """Add the extraction time of compared methods. It varies between runs, so no file has it."""
    if not any("rank" in row for row in results.rows):
        return details
    rows = []
    for row, result in zip(details.rows, results.trial_results, strict=True):
        seconds = result.data.table.get_seconds_per_image(result.candidate.descriptor)
        rows.append([*row, "" if result.data.index.bundled else f"{1000 * seconds:.2f}"])
    if not any(row[-1] for row in rows):
        return details
    return details._replace(header=[*details.header, "ms/image"], rows=rows)


def _lay_out_tables(results: Results, max_width: int) -> tuple[list[TextTable], list[str]]:
    """Return the result tables within `max_width`, and a note if columns are omitted."""
    main, details, *others = tables.build_result_tables(results.document, False)
    details = _add_time_column(details, results)
    main, details, *others = (_fold_dataset_column(t, max_width) for t in (main, details, *others))
    details_parts, notes = details.split_columns(max_width), []
    if len(details_parts) > 1 and len(details.rows) > _MAX_SPLIT_ROW_COUNT:
        details_parts, notes = details_parts[:1], ["The report has more columns."]
    other_parts = [part for table in others for part in table.split_columns(max_width)]
    return [main, *details_parts, *other_parts], notes


def _print_errors(results: Results, console: Console) -> None:
    """Print the scores per class and the confusions of the most accurate row, if any classifies."""
    classifications = [
        (row, result)
        for row, result in zip(results.rows, results.trial_results, strict=True)
        if "accuracy" in row
    ]
    if not classifications:
        return
    row, result = max(classifications, key=lambda pair: pair[0]["accuracy"])
    confusion, classes = result.confusion, result.data.samples.classes
    subject = f"{row['descriptor']} with {row['classifier']} on {row['dataset']}"
    console.print()
    if confusion.trace() == confusion.sum():
        console.print(escape_control_characters(f"No errors by {subject}."), style="bold")
    elif len(results.rows) > 1:
        console.print(escape_control_characters(f"Errors of {subject}"), style="bold")

    errors = tables.build_confused_pairs_table(confusion, classes)
    if len(classes) <= _MAX_LISTED_CLASSES:
        matrix = tables.build_confusion_table(confusion, classes)
        numbered = matrix._replace(
            header=[matrix.header[0], *map(str, range(1, len(classes) + 1))],
            rows=[[f"{n} {label}", *counts] for n, (label, *counts) in enumerate(matrix.rows, 1)],
        )
        errors = next((t for t in (matrix, numbered) if t.measure_width() <= console.width), errors)
    per_class = tables.build_class_table(confusion, classes, _MAX_LISTED_CLASSES)
    converted = [
        _convert_table(table, console.width) for table in (per_class, errors) if table.rows
    ]
    console.print(Columns(converted, padding=(1, 4)), soft_wrap=False)


def print_results(results: Results, translate: Callable[[str], str]) -> None:
    """Print the data, the result tables, their notes and the errors on stdout.

    Parameters
    ----------
    results : Results
        What to print.
    translate : callable
        Applied to every note and remark, to replace parameter names with flags.
    """
    console, document = _create_console(), results.document
    console.print(escape_control_characters(document["title"]), style="bold")
    for sentence in tables.describe_protocols(document):
        console.print(escape_control_characters(translate(sentence)))
    result_tables, layout_notes = _lay_out_tables(results, console.width)
    for table in result_tables:
        console.print()
        console.print(_convert_table(table, console.width), soft_wrap=False)
    notes = [*tables.list_legends(result_tables), *layout_notes, *tables.list_remarks(document)]
    if notes:
        console.print()
    for note in notes:
        console.print(escape_control_characters(translate(note)), style="dim")
    if not tables.has_published_results(document):  # A reproduction's errors are in the report.
        _print_errors(results, console)
