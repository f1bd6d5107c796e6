"""Assignment of labels and groups by patterns, and validation of a data set's labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from texent._utils.errors import TexentError, format_truncated_list
from texent.datasets.files import list_files
from texent.datasets.index import DatasetIndex, ImageSource
from texent.datasets.layout import suggest_label_patterns

_MAX_DECIMAL_LABEL_COUNT = 20
_DECIMAL_NUMBER = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?")


def list_labels(sources: Iterable[ImageSource]) -> list[str]:
    """Return the label of each region, and of each source without regions."""
    return [item.label for source in sources for item in source.regions or [source]]


def normalize_unicode(source: ImageSource) -> ImageSource:
    """Compose accents, so that their two encodings do not make two classes or groups."""
    if not source.regions and (source.label + source.group).isascii():
        return source
    return source._replace(
        label=normalize("NFC", source.label),
        group=normalize("NFC", source.group),
        regions=tuple(r._replace(label=normalize("NFC", r.label)) for r in source.regions),
    )


def compile_pattern(key: str, pattern: str) -> re.Pattern[str]:
    """Compile the `pattern` of the parameter `key`, which must have a capture group."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise TexentError(f"`{key}` '{pattern}' is not a valid pattern: {error}.") from None
    if not compiled.groups:
        raise TexentError(f"`{key}` '{pattern}' needs a capture group in (parentheses).")
    return compiled


def _extract_captures(key: str, pattern: str, sources: Sequence[ImageSource]) -> list[str]:
    search = compile_pattern(key, pattern).search
    captures = [match[1] if (match := search(source.name)) else "" for source in sources]
    if unmatched := [s.name for s, capture in zip(sources, captures, strict=True) if not capture]:
        raise TexentError(
            f"`{key}` '{pattern}' captures nothing in {format_truncated_list(unmatched)}."
        )
    return [normalize("NFC", capture) for capture in captures]


def remove_layout_notes(notes: list[str]) -> list[str]:
    """Remove the notes on inferred labels and groups, which all suggest `groups`."""
    return [note for note in notes if "`groups`" not in note]


def assign_labels(index: DatasetIndex, pattern: str) -> DatasetIndex:
    """Set each source's label to the first capture group of `pattern` in its name."""
    labels = _extract_captures("labels", pattern, index.sources)
    sources = [
        source._replace(label=label, regions=tuple(r._replace(label=label) for r in source.regions))
        for source, label in zip(index.sources, labels, strict=True)
    ]
    pairs = {(source.label, source.group) for source in sources if source.group}
    if not index.manifest and 1 in Counter(label for label, _ in pairs).values():
        # The subdirectories are the classes, so they cannot also be the groups.
        sources = [source._replace(group="") for source in sources]
    return replace(index, sources=sources, notes=remove_layout_notes(index.notes))


def assign_groups(index: DatasetIndex, pattern: str) -> DatasetIndex:
    """Set each source's group to the first capture group of `pattern` in its name."""
    groups = _extract_captures("groups", pattern, index.sources)
    notes = remove_layout_notes(index.notes)
    if index.manifest and index.sources[0].group:
        notes.append("`groups` replaces the manifest's groups.")
    sources = [s._replace(group=group) for s, group in zip(index.sources, groups, strict=True)]
    return replace(index, sources=sources, notes=notes)


def _suggest_labels(index: DatasetIndex) -> str:
    first = index.sources[0]
    if any(source.regions for source in index.sources):
        return "The regions need two class names, or `labels` to take them from the images' paths."
    if index.manifest:
        return "The manifest needs a label column with two classes, or a target column."
    if first.image is not None or not first.path:
        return "Pass `labels` with two classes, or `targets`."
    root = Path(first.path.removesuffix(first.name))
    names = list_files(root, recursive=False) if root.is_dir() else []
    advice = suggest_label_patterns(index.sources)
    if tables := [name for name in names if name.lower().endswith((".csv", ".tsv", ".xlsx"))]:
        return (
            f"If a table lists the labels ({format_truncated_list(tables, 3)}), pass that file "
            f"instead of the directory. {advice}"
        )
    return advice


def require_labels(index: DatasetIndex) -> None:
    """Raise an error unless every sample has a target, or a label from two or more classes."""
    sources = index.sources
    if all(item.target is not None for source in sources for item in source.regions or [source]):
        return
    labels = set(list_labels(sources))
    if len(labels - {""}) < 2:
        raise TexentError(f"{index.name}: found fewer than two classes. {_suggest_labels(index)}")
    if unlabelled := [source for source in sources if "" in list_labels([source])]:
        names = format_truncated_list(source.name for source in unlabelled)
        message = f"{index.name}: these images have no label: {names}."
        if unlabelled[0].split and not index.manifest:
            message += (
                " A directory named train, test or val is a split, not a class. If its images "
                "have no labels, pass only the directory of the others; if it is a class, "
                "rename it."
            )
        raise TexentError(message)
    decimal_count = sum(bool(_DECIMAL_NUMBER.fullmatch(label)) for label in labels)
    is_listed = index.manifest or sources[0].image is not None
    if is_listed and len(labels) > _MAX_DECIMAL_LABEL_COUNT and 2 * decimal_count >= len(labels):
        remedy = "name the column 'target'" if index.manifest else "pass them as `targets`"
        raise TexentError(
            f"{index.manifest or index.name}: the labels are {len(labels)} distinct decimal "
            f"numbers, not classes. To predict a number, {remedy}."
        )
