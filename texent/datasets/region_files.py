"""Discovery of annotation files, and assignment of their regions to images."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from texent._utils.errors import TexentError, format_count, format_truncated_list, prefix_errors
from texent.datasets.annotations import (
    DOCUMENT_SUFFIXES,
    Annotation,
    is_annotation_document,
    read_annotation_document,
)
from texent.datasets.files import has_image_suffix, list_files, remove_image_suffix
from texent.datasets.index import DatasetIndex, ImageSource
from texent.datasets.label_images import has_several_labels, read_label_images
from texent.datasets.labels import remove_layout_notes
from texent.datasets.pairing import ImageMatcher, select_masks
from texent.datasets.regions import Region, resolve_overlaps

_MIN_UNNUMBERED_GROUP_COUNT = 5  # Fewer directories without a digit usually name categories.


class RegionFiles(NamedTuple):
    """The annotations that `regions` names."""

    root: Path
    annotations: dict[Path, list[Annotation]]
    label_images: frozenset[Path] = frozenset()


def check_unused_annotations(path: Path, sources: Sequence[ImageSource]) -> None:
    """Raise an error if annotation files are beside the `sources` of the data set at `path`."""
    if path.is_dir():
        files = [path / name for name in list_files(path) if _is_document(name)]
    else:
        directories = {os.path.dirname(source.path) for source in sources} | {str(path.parent)}
        files = [
            Path(directory, name)
            for directory in sorted(filter(os.path.isdir, directories))
            for name in list_files(Path(directory), recursive=False)
            if _is_document(name)
        ]
    if sources[0].path == str(path):  # A single image: other images' annotations do not matter.
        stem = remove_image_suffix(path.name)
        files = [file for file in files if remove_image_suffix(file.stem) == stem]
    if annotations := list(filter(is_annotation_document, files)):
        root = path if path.is_dir() else path.parent
        names = format_truncated_list((os.path.relpath(file, root) for file in annotations), 3)
        raise TexentError(
            f"has region annotations beside its images: {names}. Set `regions` to their file or "
            "directory to use them, or to 'none' to use whole images."
        )


def _is_document(name: str) -> bool:
    return name.lower().endswith(DOCUMENT_SUFFIXES)


def remove_label_images(index: DatasetIndex) -> DatasetIndex:
    """Remove masks that were paired by name but have several labels, as annotations do."""
    if index.manifest:
        return index
    masks = sorted({mask for source in index.sources for mask in source.masks})
    removed = {mask for mask in masks if has_several_labels(Path(mask))}
    if not removed:
        return index
    names = format_truncated_list(map(os.path.basename, sorted(removed)), 3)
    sources = [
        source._replace(masks=tuple(mask for mask in source.masks if mask not in removed))
        for source in index.sources
    ]
    note = f"These files have several labels, so they are not applied as masks: {names}."
    return replace(index, sources=sources, notes=[*index.notes, note])


def read_region_files(path: Path, image_directory: Path) -> RegionFiles:
    """Read the annotation file or directory at `path`, for the images in `image_directory`.

    A directory's label images are read if it has no JSON or XML annotations. If it contains
    `image_directory`, only files that are named like masks are label images.
    """
    if not path.exists():
        raise TexentError(f"`regions`: {path}: no such file or directory.")
    root, names = (path, list_files(path)) if path.is_dir() else (path.parent, [path.name])
    documents = {
        root / name: annotations
        for name in names
        if _is_document(name) and (annotations := read_annotation_document(root / name)) is not None
    }
    if documents:
        return RegionFiles(root, documents)
    images = list(filter(has_image_suffix, names))
    if image_directory.is_relative_to(path):
        images = select_masks(root, images)[0]
    if not images:
        raise TexentError(
            f"`regions`: {path}: holds no label image, LabelMe or COCO JSON, Pascal VOC XML or "
            "GeoJSON."
        )
    regions = read_label_images(root, [root / name for name in images])
    return RegionFiles(
        root, {path: [Annotation("", regions[path])] for path in regions}, frozenset(regions)
    )


def _iterate_references(file: str, annotation: Annotation, is_shared: bool) -> Iterator[str]:
    """Yield the names by which an annotation in `file` may refer to its image, the best first."""
    if not is_shared:  # Renaming an image and its annotation leaves the stated name outdated.
        yield file.rpartition(".")[0] if _is_document(file) else file
    if stated := annotation.image_name.replace("\\", "/"):
        yield os.path.normpath(os.path.join(os.path.dirname(file), stated)).replace("\\", "/")
        yield stated
        yield stated.rpartition("/")[2]


def _find_annotated_images(matcher: ImageMatcher, references: list[str], fuzzy: bool) -> list[str]:
    errors = []
    for exact_stem in (True, False) if fuzzy else (True,):
        for reference in references:
            try:
                if images := matcher.find_images(reference, exact_stem):
                    suffix = os.path.splitext(reference)[1]
                    return [image for image in images if image.endswith(suffix)] or images
            except TexentError as error:
                errors.append(error)
    if errors:
        raise errors[0]
    return []


def _collect_regions(
    sources: Sequence[ImageSource], files: RegionFiles, image_directory: Path, is_subset: bool
) -> tuple[dict[str, list[Region]], list[str]]:
    """Return the regions of each source by name, and the annotations without a source."""
    matcher = ImageMatcher(source.name for source in sources)
    root = image_directory if files.root.is_relative_to(image_directory) else files.root
    regions: dict[str, list[Region]] = defaultdict(list)
    unmatched = []
    for path, annotations in files.annotations.items():
        file = path.relative_to(root).as_posix()
        for annotation in annotations:
            references = list(_iterate_references(file, annotation, len(annotations) > 1))
            with prefix_errors(path):
                images = _find_annotated_images(matcher, references, not annotation.image_name)
            if not images and len(sources) == len(files.annotations) == len(annotations) == 1:
                images = [sources[0].name]
            for image in images:
                regions[image] += [r._replace(origin=str(path)) for r in annotation.regions]
            if not images and annotation.regions:
                stated = annotation.image_name
                unmatched.append(f"{file} ({stated})" if stated else file)
    if unmatched and not (is_subset and regions):
        raise TexentError(f"no image matches the annotations {format_truncated_list(unmatched)}.")
    return regions, unmatched


def _group_by_directory(index: DatasetIndex, directories: dict[str, str]) -> DatasetIndex:
    """Make each image's top directory its group, unless the directories name categories."""
    by_label = defaultdict(set)
    for source in index.sources:
        for region in source.regions:
            by_label[region.label].add(directories[source.name])
    names = set(directories.values())
    is_numbered = all(re.search(r"\d", name) for name in names)
    if (
        (len(names) < _MIN_UNNUMBERED_GROUP_COUNT and not is_numbered)
        or "" in names
        or any(source.split for source in index.sources)
        or min(map(len, by_label.values())) < 2
        or not names.isdisjoint(by_label)
    ):
        return index
    note = (
        "The annotations name the classes, and the top directories are the groups; `groups` "
        "chooses otherwise."
    )
    sources = [source._replace(group=directories[source.name]) for source in index.sources]
    return replace(index, sources=sources, notes=[note, *remove_layout_notes(index.notes)])


def attach_regions(
    index: DatasetIndex,
    files: RegionFiles,
    image_directory: Path,
    is_subset: bool,
    use_image_labels: bool,
) -> DatasetIndex:
    """Return the annotated images of `index` with their regions, and notes on what is left out.

    Parameters
    ----------
    index : DatasetIndex
        The images, with names relative to `image_directory`.
    files : RegionFiles
        The annotations. If they name no classes, each region takes its image's label and target.
    image_directory : Path
        The directory of the data set or of its manifest.
    is_subset : bool
        Whether the user selected the images, so that annotations of others are no error.
    use_image_labels : bool
        Whether each region takes its image's label even if the annotations name classes.
    """
    sources = index.sources
    regions, unmatched = _collect_regions(sources, files, image_directory, is_subset)
    has_labels = not use_image_labels and any(r.label for rs in regions.values() for r in rs)
    annotated_labels = {source.label for source in sources if regions[source.name]}
    attached, unannotated, whole, incomplete = [], [], [], []
    for source in sources:
        drawn = regions[source.name]
        if has_labels:
            usable = [region._replace(target=source.target) for region in drawn if region.label]
        else:
            usable = drawn = [r._replace(label=source.label, target=source.target) for r in drawn]
        with prefix_errors(source.name):
            resolved = resolve_overlaps(usable)
        if len(resolved) < len({region.identity for region in drawn}):
            incomplete.append(source.name)
        if resolved:
            attached.append(source._replace(label="", target=None, regions=resolved))
        elif source.label and not has_labels and source.label not in annotated_labels:
            attached.append(source)  # A class such as "good" has no defect to outline.
            whole.append(source.name)
        else:
            unannotated.append(source.name)
    if not any(source.regions for source in attached):
        raise TexentError(f"`regions`: {files.root}: no annotation encloses a pixel of any image.")
    descriptions = {
        "Left out {} without any region": unannotated,
        "Used all of {} of classes without any region": whole,
        "Left out points, lines, unclassified shapes or covered regions in {}": incomplete,
        "Left out the annotations of {} outside the data set": unmatched,
    }
    notes = [
        f"{text.format(format_count(len(names), 'image'))}: {format_truncated_list(names, 3)}."
        for text, names in descriptions.items()
        if names
    ]
    result = replace(index, sources=attached, notes=index.notes + notes)
    if has_labels and not is_subset:
        return _group_by_directory(result, {source.name: source.label for source in sources})
    return result
