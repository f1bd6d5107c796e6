"""Indexing of the paths that users give: directories, manifests and images."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from texent._utils.errors import TexentError, prefix_errors
from texent._utils.files import expand_path
from texent.datasets.directory import index_directory, index_files
from texent.datasets.files import select_image_files
from texent.datasets.index import DatasetIndex, create_array_source, resolve_validation_split
from texent.datasets.labels import normalize_unicode, remove_layout_notes
from texent.datasets.manifest import read_manifest
from texent.datasets.region_files import remove_label_images
from texent.datasets.tabular import TABLE_SUFFIXES
from texent.images.readers import ReadOptions


def is_path(item: object) -> bool:
    """Return whether `item` is a path rather than an image in memory."""
    return isinstance(item, str | os.PathLike)


def get_absolute_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` with `~` expanded, as an absolute path that keeps its symbolic links."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def _is_image_file(path: Path) -> bool:
    return path.is_file() and bool(select_image_files(path.parent, [path.name]))


def index_path(path: Path, excluded: frozenset[Path] = frozenset()) -> DatasetIndex:
    """Index a directory, manifest or image, except the `excluded` files."""
    manifest = ""
    if not path.exists():
        raise TexentError("no such file or directory.")
    if path.is_dir():
        sources, notes = index_directory(path, excluded)
    elif path.suffix.lower() in TABLE_SUFFIXES:
        sources, notes = read_manifest(path)
        manifest = str(path)
    elif _is_image_file(path):
        sources, notes = list(index_files([path], excluded).values()), []
    else:
        raise TexentError(
            f"is neither a directory, an image nor a manifest ({' '.join(TABLE_SUFFIXES)})."
        )
    sources, split_notes = resolve_validation_split(sources)
    name = path.resolve().name if path.is_dir() else path.stem
    return DatasetIndex(name, sources, notes + split_notes, manifest=manifest)


def index_inputs(
    inputs: Iterable[Any], high_bit_depth: bool, read_options: ReadOptions
) -> DatasetIndex:
    """Index the inputs of a prediction, in order. Annotation files beside them are ignored.

    Parameters
    ----------
    inputs : iterable
        Paths of images, directories and manifests; arrays, Pillow images or `Image` objects.
    high_bit_depth : bool
        Whether arrays have a high bit depth even if their values fit in 8 bits.
    read_options : ReadOptions
        How the files are decoded.
    """
    items = [expand_path(item) if is_path(item) else item for item in inputs]
    paths = {item: get_absolute_path(item) for item in items if isinstance(item, Path)}
    image_paths = set(filter(_is_image_file, paths.values()))
    files = index_files(list(image_paths))
    sources, notes, manifest = [], [], ""
    for position, item in enumerate(items):
        if not isinstance(item, Path):
            sources.append(create_array_source(position, item, high_bit_depth))
        elif paths[item] in files:
            sources.append(files[paths[item]]._replace(name=item.as_posix()))
        elif paths[item] not in image_paths:  # Otherwise it is the mask of another input.
            with prefix_errors(item):
                index = index_path(paths[item])
            directory = item if item.is_dir() else item.parent
            sources += [
                normalize_unicode(source._replace(name=(directory / source.name).as_posix()))
                for source in index.sources
            ]
            if item.is_dir():
                notes += remove_layout_notes(index.notes)
            manifest = manifest or index.manifest
    if not sources:
        raise TexentError("no images were given.")
    return remove_label_images(
        DatasetIndex("input", sources, notes, read_options=read_options, manifest=manifest)
    )
