"""Indexing of the images in a directory, with their masks."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from texent._utils.errors import TexentError, format_count, format_truncated_list, prefix_errors
from texent._utils.text import get_natural_sort_key
from texent.datasets.files import list_image_files, read_file
from texent.datasets.index import ImageSource
from texent.datasets.layout import infer_directory_labels
from texent.datasets.pairing import pair_masks, select_masks
from texent.images.formats import IMAGE_SUFFIXES

_GROUND_TRUTH_DIRECTORY = re.compile(r"(^|/)(ground[ _-]?truths?|gt)/", re.IGNORECASE)


def index_files(
    paths: Sequence[Path], excluded: Collection[Path] = frozenset()
) -> dict[Path, ImageSource]:
    """Index individual image files with the masks beside them, except the `excluded` files.

    A path that is the mask of another of the `paths` is omitted from the result.
    """
    masks: dict[Path, tuple[str, ...]] = {}
    for directory in {path.parent for path in paths if path.parent.is_dir()}:
        names = [n for n in list_image_files(directory, False) if directory / n not in excluded]
        mask_names = set(select_masks(directory, names)[0])
        images = [name for name in names if name not in mask_names]
        for image, paired in pair_masks(images, sorted(mask_names)).items():
            masks[directory / image] = tuple(str(directory / name) for name in paired)
    used_masks = {mask for path in paths for mask in masks.get(path, ())}
    return {
        path: ImageSource(path.name, str(path), masks=masks.get(path, ()))
        for path in paths
        if str(path) not in used_masks
    }


def _read_outex_rows(root: Path, name: str) -> list[list[str]]:
    with prefix_errors(name):
        lines = read_file(root / name).decode("utf-8-sig", "replace").splitlines()
    return [row for line in lines if len(row := line.split()) > 1]  # The first line is a count.


def _index_outex_suite(root: Path) -> list[ImageSource]:
    labels = {row[1]: row[0] for row in _read_outex_rows(root, "000/classes.txt")}
    # The lists of a copy that was converted to another format keep the original suffixes.
    files = {Path(name).stem: name for name in list_image_files(root / "images")}
    sources = []
    for split in "train", "test":
        for file, number, *_ in _read_outex_rows(root, f"000/{split}.txt"):
            if number not in labels:
                raise TexentError(f"000/{split}.txt: class {number} is not in classes.txt.")
            name = f"images/{files.get(Path(file).stem, file)}"
            sources.append(ImageSource(name, str(root / name), labels[number], split=split))
    return sorted(sources, key=lambda source: get_natural_sort_key(source.name))


def _check_mask_coverage(
    sources: list[ImageSource], masks: list[str]
) -> tuple[list[ImageSource], list[str]]:
    """Report images without a mask, and drop ground truth that only some classes have."""
    unmasked = [source for source in sources if not source.masks]
    if not masks or not unmasked:
        return sources, []
    unmasked_labels = {s.label for s in unmasked} - {s.label for s in sources if s.masks}
    if unmasked_labels and all(map(_GROUND_TRUTH_DIRECTORY.search, masks)):
        return [source._replace(masks=()) for source in sources], [
            f"The ground truth ({format_truncated_list(masks, 3)}) is not applied as masks: "
            f"{format_truncated_list(sorted(unmasked_labels))} has none, so having a mask would "
            "reveal the class. To classify only the marked areas, pass its directory as `regions`."
        ]
    return sources, [
        f"No mask file matches {format_count(len(unmasked), 'image')}: "
        f"{format_truncated_list((source.name for source in unmasked), 3)}."
    ]


def index_directory(
    root: Path, excluded: Collection[Path] = frozenset()
) -> tuple[list[ImageSource], list[str]]:
    """Return the sources below `root` except the `excluded` files, and notes."""
    if (root / "000/train.txt").is_file() and (root / "images").is_dir():
        return _index_outex_suite(root), []
    names = [name for name in list_image_files(root) if not excluded or root / name not in excluded]
    if not names:
        raise TexentError(f"holds no image files ({' '.join(IMAGE_SUFFIXES)}).")
    masks, mask_notes = select_masks(root, names)
    images = sorted(set(names) - set(masks), key=get_natural_sort_key) if masks else names
    pairs = pair_masks(images, masks)
    paired_masks = {mask for paired in pairs.values() for mask in paired}
    if unpaired := [mask for mask in masks if mask not in paired_masks]:
        raise TexentError(
            f"no image matches the masks {format_truncated_list(unpaired)}. Name each mask after "
            "its image, or pair them in a manifest's mask column. If they are samples, rename "
            "them or their directory, or list them in a manifest."
        )
    assignments, notes = infer_directory_labels({name.rpartition("/")[0] for name in images})
    prefix = os.path.join(root, "")
    sources = [
        ImageSource(
            name,
            prefix + name,
            *assignments[name.rpartition("/")[0]],
            masks=tuple(prefix + mask for mask in pairs.get(name, ())),
        )
        for name in images
    ]
    sources, coverage_notes = _check_mask_coverage(sources, masks)
    return sources, notes + mask_notes + coverage_notes
