"""Data sets for the speed benchmarks, written to the working directory on first use."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from tests.benchmarks.peers import read_grey
from texent._utils.files import get_data_directory

DATA_DIRECTORY = get_data_directory()
SCAN_SIDE = 640


@cache
def load_scans():
    paths = sorted(DATA_DIRECTORY.glob("brodatz/*.gif"))
    return [read_grey(path)[:SCAN_SIDE, :SCAN_SIDE] for path in paths]


def load_colour_images(count):
    paths = sorted(DATA_DIRECTORY.glob("outex13/*.png"))
    return [np.asarray(Image.open(path)) for path in paths[:: len(paths) // count][:count]]


def build_mosaic(side):
    tile_count, scans = -(-side // SCAN_SIDE), load_scans()
    rows = [[scans[7 * y + x] for x in range(tile_count)] for y in range(tile_count)]
    return np.block(rows)[:side, :side].copy()


def cut_tiles(side):
    """Yield disjoint tiles, scan after scan. Overlapping ones would be linked into groups."""
    for scan in load_scans():
        for y, x in np.ndindex(SCAN_SIDE // side, SCAN_SIDE // side):
            yield scan[y * side :, x * side :][:side, :side]


@cache
def write_classes(image_count, side, class_count):
    """Write a directory in which each class is a run of consecutive tiles."""
    root = Path(f"{image_count}-of-{side}-in-{class_count}")
    for index, tile in zip(range(image_count), cut_tiles(side), strict=False):
        path = root / f"class{index * class_count // image_count}" / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(tile).save(path, compress_level=1)
    return root


@cache
def write_regression_manifest(image_count):
    root, lines = Path(f"blurred-{image_count}"), ["path,target"]
    root.mkdir()
    sigmas = np.random.default_rng(0).uniform(0.5, 3, image_count)
    for index, (sigma, tile) in enumerate(zip(sigmas, cut_tiles(128), strict=False)):
        Image.fromarray(ndimage.gaussian_filter(tile, sigma)).save(root / f"{index}.png")
        lines.append(f"{index}.png,{sigma}")
    (root / "manifest.csv").write_text("\n".join(lines))
    return root / "manifest.csv"


@cache
def write_annotated_scans(image_count):
    """Write scans with four LabelMe rectangles of 256×256 each."""
    root = Path(f"annotated-{image_count}")
    root.mkdir()
    for index, scan in enumerate(load_scans()[:image_count]):
        Image.fromarray(scan).save(root / f"{index}.png")
        shapes = [
            {
                "label": f"class{index % 2}",
                "shape_type": "rectangle",
                "points": [[x, y], [x + 256, y + 256]],
            }
            for y in (0, 320)
            for x in (0, 320)
        ]
        annotation = {"imagePath": f"{index}.png", "shapes": shapes}
        (root / f"{index}.json").write_text(json.dumps(annotation))
    return root


@cache
def write_volumes(volume_count):
    """Write NIfTI volumes of 25 slices of 128×128 with 12 bits, and the same slices as PNG."""
    import nibabel

    roots = Path(f"volumes-{volume_count}"), Path(f"slices-{volume_count}")
    tiles = cut_tiles(128)
    for index in range(volume_count):
        slices = [next(tiles).astype(np.uint16) << 4 for _ in range(25)]
        volume_directory, slice_directory = (root / f"class{index % 2}" for root in roots)
        volume_directory.mkdir(parents=True, exist_ok=True)
        volume = nibabel.Nifti1Image(np.stack(slices, axis=2), np.eye(4))
        nibabel.save(volume, volume_directory / f"{index}.nii")
        (slice_directory / str(index)).mkdir(parents=True)
        for number, pixels in enumerate(slices):
            Image.fromarray(pixels).save(slice_directory / f"{index}/{number}.png")
    return roots
