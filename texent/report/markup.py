"""Formats a results document as Markdown, LaTeX and CSV."""

import os
import re
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from urllib.parse import quote

from texent._utils.errors import TexentError
from texent._utils.files import write_files_atomically
from texent._utils.text import escape_latex, escape_markdown, format_csv
from texent.experiments.results import read_results_document
from texent.report import tables
from texent.report.columns import Record
from texent.report.tables import TextTable

_SUMMARY_HEADER = "# Results\n\nWritten by `texent summary` from the `results.json` of each run.\n"
_MAX_LATEX_WIDTH = 92  # characters
_MAX_LATEX_ROW_COUNT = 40
_CSV_KEYS = (
    *("dataset", "descriptor", "classifier", "chosen", "n_features", "accuracy", "std", "n"),
    *("balanced_accuracy", "published", "published_std", "verdict", "training_accuracy"),
    *("rank", "p_value"),
)
_SECONDARY_SCORE_KEYS = "f1", "kappa", "roc_auc", "sensitivity", "specificity", "r2", "mae", "rmse"
_INTERVAL_KEYS = "interval", "balanced_interval", "r2_interval", "mae_interval", "rmse_interval"


def _format_markdown_table(table: TextTable) -> str:
    rule = ["---" if i < table.text_column_count else "--:" for i in range(len(table.header))]
    # No-break spaces keep a mean and its standard deviation on one line.
    header, *rows = (
        [escape_markdown(cell).replace(" ± ", "\u00a0±\u00a0") for cell in row]
        for row in (table.header, *table.rows)
    )
    lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
    return f"{escape_markdown(table.caption)}.\n\n{lines}"


def _format_list_item(text: str) -> str:
    """Return an item of a Markdown list, in which a leading "-" or "1." starts no nested list."""
    escaped = re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+]))", r"\1\\", escape_markdown(text.lstrip()))
    return f"- {escaped}\n"


def format_markdown(document: Record, heading: str = "#") -> str:
    """Return the title at the level of `heading`, the result tables and their notes."""
    notes = [*tables.describe_protocols(document), *tables.list_footnotes(document)]
    return "\n".join(
        [
            f"{heading} {escape_markdown(document['title'])}\n",
            *map(_format_markdown_table, tables.build_result_tables(document)),
            "".join(map(_format_list_item, notes)),
        ]
    )


def _format_latex_row(cells: Sequence[str], text_column_count: int) -> str:
    escaped = [escape_latex(cell) for cell in cells]
    numbers = [re.sub(r"(?<!\w)-(?=\d)", "$-$", cell) for cell in escaped[text_column_count:]]
    return " & ".join([*escaped[:text_column_count], *numbers]) + r" \\"


def _format_latex_table(table: TextTable, title: str, notes: Sequence[str] = ()) -> str:
    caption = " ".join(
        [f"{title.rstrip('.')}.", f"{table.caption}.", *tables.list_legends([table])]
    )
    alignment = "l" * table.text_column_count + "r" * (len(table.header) - table.text_column_count)
    header, *rows = (
        _format_latex_row(row, table.text_column_count) for row in (table.header, *table.rows)
    )
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{escape_latex(caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        *(rf"\par{{\footnotesize\raggedright {escape_latex(note)}\par}}" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _paginate_table(table: TextTable) -> list[TextTable]:
    """Split a table into parts that fit an A4 page with margins of 2.5 cm."""
    first, *others = (
        part._replace(rows=list(rows))
        for part in table.split_columns(_MAX_LATEX_WIDTH)
        for rows in batched(part.rows, _MAX_LATEX_ROW_COUNT, strict=False)
    )
    return [first, *(part._replace(caption="Continued") for part in others)]


def format_latex(document: Record) -> str:
    """Return a `table` environment for each result table, with its legend in the caption."""
    main, *others = tables.build_result_tables(document)
    pages = _paginate_table(main)
    notes = {len(pages) - 1: tables.list_remarks(document)}
    pages += [page for table in others for page in _paginate_table(table)]
    return "\n".join(
        _format_latex_table(page, document["title"], notes.get(index, ()))
        for index, page in enumerate(pages)
    )


def _flatten_intervals(scores: Record, prefix: str = "") -> Record:
    flat = {}
    for key in _INTERVAL_KEYS:
        flat[f"{prefix}{key}_low"], flat[f"{prefix}{key}_high"] = scores.get(key) or (None, None)
    return flat


def _flatten_row(row: Record) -> Record:
    """Return the CSV cells of a row by column name. New columns go last, to keep the order."""
    flat = {key: row.get(key) for key in _CSV_KEYS}
    flat["interval_low"], flat["interval_high"] = row.get("interval") or (None, None)
    for group in "leak_free", "images", "window_seeds", "class_sets", "conventions", "groups":
        for key in "accuracy", "std", "mean", "low", "high":
            flat[f"{group}_{key}"] = row.get(group, {}).get(key)
    for key in *_SECONDARY_SCORE_KEYS, "positive_class", "difference":
        flat[key] = row.get(key)
    flat["accuracy_at_published_features"] = row.get("accuracy_at_published_features")
    flat |= _flatten_intervals(row)
    for group in "images", "groups":
        scores = row.get(group, {})
        for key in "n", "balanced_accuracy", *_SECONDARY_SCORE_KEYS:
            flat[f"{group}_{key}"] = scores.get(key)
        flat |= _flatten_intervals(scores, f"{group}_")
    flat["leak_free_r2"] = row.get("leak_free", {}).get("r2")
    flat |= {f"robustness_{name}": score for name, score in row.get("robustness", {}).items()}
    return flat | {"remarks": " ".join(row["remarks"]) or None}


def format_table_csv(document: Record) -> str:
    """Return one line of unrounded scores per row, without the columns that no row fills."""
    rows = [_flatten_row(row) for row in document["rows"]]
    all_keys = dict.fromkeys(key for row in rows for key in row)
    keys = [key for key in all_keys if any(row.get(key) is not None for row in rows)]
    return format_csv([keys, *([row.get(key) for key in keys] for row in rows)])


def _format_summary_section(directory: Path, summary_directory: Path) -> str:
    path = directory / "results.json"
    url = quote(Path(os.path.relpath(directory.resolve(), summary_directory)).as_posix())
    document = read_results_document(path)
    try:
        images = [
            f"![{escape_markdown(figure['title'])}]({url}/figures/{quote(figure['name'])}.png)\n"
            for figure in document["figures"]
            if figure["headline"]
        ]
        return "\n".join([format_markdown(document, "##"), *images])
    except ValueError, LookupError, TypeError, AttributeError:
        raise TexentError(f"{path}: is not a texent results file.") from None


def write_summary(directories: Sequence[Path]) -> Path:
    """Write the tables and headline figures of several runs to a README.md beside the first."""
    path = directories[0].resolve().parent / "README.md"
    if path.exists() and not path.read_bytes().startswith(_SUMMARY_HEADER.encode()):
        raise TexentError(f"{path}: exists, and is not a summary. Move it first.")
    sections = [_format_summary_section(directory, path.parent) for directory in directories]
    write_files_atomically(path.parent, {path.name: "\n".join([_SUMMARY_HEADER, *sections])})
    return path
