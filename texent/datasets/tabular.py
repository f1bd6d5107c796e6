"""Parsing of CSV, TSV and Excel tables as spreadsheets save them."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from texent._utils import limits
from texent._utils.errors import TexentError, format_truncated_list

TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".xlsx"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_MAX_TITLE_ROWS = 50
_ESCAPED_FORMULA_PREFIXES = "'=", "'+", "'-", "'@"
_AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
_THOUSANDS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

type Row = tuple[int, list[str]]
type HeaderScorer = Callable[[list[str]], int]


class Table(NamedTuple):
    """The text of a table's cells, without title rows, empty rows or surrounding whitespace."""

    header: list[str]
    rows: list[Row]  # The line number, and one cell per header column.
    delimiter: str  # Empty for a workbook.


def decode_text(data: bytes) -> str:
    """Decode UTF-8, Windows-1252, or UTF-16 or UTF-32 with a byte order mark."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    # The library's ranking is unreliable for short files. Valid UTF-8 is never accidental.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise TexentError("is not UTF-8, UTF-16 or Windows-1252 text. Save it as 'CSV UTF-8'.")
    return str(match).removeprefix("\ufeff")


def _clean_cell(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith(_ESCAPED_FORMULA_PREFIXES) else cell


def _iterate_text_rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := list(map(_clean_cell, row))):
                yield reader.line_num, cells
    except csv.Error as error:
        raise TexentError(f"line {reader.line_num}: {error}.") from None


def _format_workbook_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _clean_cell(str(value))


def _read_sheets(data: bytes) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.check_range("its unpacked size in bytes", size, 0, limits.MAX_MANIFEST_BYTES)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {}
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            cell_count = (sheet.total_height + 1) * (sheet.total_width + 1)
            limits.check_range("its number of cells", cell_count, 0, limits.MAX_WORKBOOK_CELLS)
            rows = [
                list(map(_format_workbook_cell, row))
                for row in sheet.to_python(skip_empty_area=False)
            ]
            sheets[name] = [(line, cells) for line, cells in enumerate(rows, 1) if any(cells)]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TexentError(f"is not a valid .xlsx workbook: {error}.") from None
    return sheets


def _find_header(rows: Iterator[Row], score_header: HeaderScorer) -> Row | None:
    """Return the row with the highest positive score among the first rows."""
    candidates = [row for row in islice(rows, _MAX_TITLE_ROWS) if score_header(row[1])]
    return max(candidates, key=lambda row: score_header(row[1]), default=None)


def _build_table(header_row: Row, rows: Iterator[Row], delimiter: str) -> Table:
    header_line, header = header_row
    body = []
    for line, cells in rows:
        if any(cells[len(header) :]) and line > header_line:
            raise TexentError(
                f"line {line}: has more cells than the header. Quote values that contain "
                f"the delimiter {delimiter!r}."
            )
        padded = cells[: len(header)] + [""] * (len(header) - len(cells))
        if line > header_line and padded != header:  # Concatenated files repeat the header.
            body.append((line, padded))
    return Table(header, body, delimiter)


def read_table(data: bytes, score_header: HeaderScorer) -> Table:
    """Parse the content of a delimited text file or an .xlsx workbook.

    Parameters
    ----------
    data : bytes
        The content of the file.
    score_header : callable
        Returns the number of recognized column names in a row, or 0 if the row has no path
        column. The highest score selects the header row and the delimiter.
    """
    if data.startswith(b"PK\x03\x04"):
        tables = {
            name: _build_table(header, iter(rows), "")
            for name, rows in _read_sheets(data).items()
            if (header := _find_header(iter(rows), score_header))
        }
        if len(tables) > 1:
            raise TexentError(
                f"has a 'path' column in several sheets: {format_truncated_list(tables)}. "
                "Combine them, or save one as a file of its own."
            )
        if tables:
            return tables.popitem()[1]
    else:
        text = decode_text(data)
        headers = {
            delimiter: header
            for delimiter in ",;\t|"
            if (header := _find_header(_iterate_text_rows(text, delimiter), score_header))
        }
        if headers:
            delimiter = max(headers, key=lambda key: score_header(headers[key][1]))
            return _build_table(headers[delimiter], _iterate_text_rows(text, delimiter), delimiter)
    raise TexentError("no header row with a 'path' column; the first row should be path,label.")


def parse_numbers(column: str, cells: Mapping[int, str], delimiter: str) -> dict[int, float]:
    """Parse a column of finite numbers that share one decimal separator, a point or a comma.

    Parameters
    ----------
    column : str
        The name of the column, for error messages.
    cells : mapping of int to str
        The text of each cell by line number. The result has the same keys.
    delimiter : str
        The table's delimiter. A semicolon implies that the comma in 1,234 is decimal.
    """
    texts = {line: _THOUSANDS_SPACE.sub("", cell).replace("−", "-") for line, cell in cells.items()}
    comma_texts = list(filter(_DECIMAL_COMMA.fullmatch, texts.values()))
    has_point = any("." in text for text in texts.values())
    has_decimal_comma = not all(map(_AMBIGUOUS_COMMA.fullmatch, comma_texts)) or (
        delimiter == ";" and not has_point
    )
    numbers = {}
    for line, text in texts.items():
        location = f"line {line}: the {column}"
        if not text:
            raise TexentError(f"{location} is empty.")
        if has_decimal_comma and _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(".", "").replace(",", ".")
        elif has_decimal_comma and _NUMBER.fullmatch(text) and "." in text:
            raise TexentError(f"{location} '{text}' has a point, but others have a decimal comma.")
        elif _AMBIGUOUS_COMMA.fullmatch(text) and not has_point:
            raise TexentError(
                f"{location} '{text}' is ambiguous. Write {text.replace(',', '.')} or "
                f"{text.replace(',', '')}."
            )
        elif _THOUSANDS_COMMA.fullmatch(text):
            text = text.replace(",", "")
        if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            raise TexentError(f"{location} '{cells[line]}' is not a finite number.")
        numbers[line] = float(text)
    return numbers
