"""Data sets whose classes `a` and `b` differ only in something that must not be a cue.

Each writer takes the output directory and `create_specimen(index, shape)`, which returns the
pixels of one specimen. Even indices belong to class `a`, and odd ones to class `b`.
"""

import numpy as np
from PIL import Image

from tests.support import save_image

SIDE = 64


def get_label(index):
    return "ab"[index % 2]


def _save_anonymously(directory, index, images):
    """Save images under names that share no stem, so that only their content relates them."""
    for position, (pixels, suffix) in enumerate(images):
        number = np.random.default_rng([index, position]).integers(10**9)
        save_image(directory / get_label(index) / f"{number}.{suffix}", pixels)


def write_jpeg_copies(directory, create_specimen, count):
    for index in range(count):
        pixels = create_specimen(index, (SIDE, SIDE))
        _save_anonymously(directory, index, [(pixels, "png"), (pixels, "jpg")])


def write_resized_copies(directory, create_specimen, count):
    for index in range(count):
        image = Image.fromarray(create_specimen(index, (72, 72)))
        copies = [image.resize((side, side), Image.Resampling.LANCZOS) for side in (68, SIDE)]
        _save_anonymously(directory, index, [(copy, "png") for copy in (image, *copies)])


def write_mirrored_copies(directory, create_specimen, count):
    for index in range(count):
        pixels = create_specimen(index, (SIDE, SIDE))
        copies = pixels, pixels[:, ::-1], np.rot90(pixels), np.rot90(pixels, 2)
        _save_anonymously(directory, index, [(copy, "jpg") for copy in copies])


def write_copies_across_split(directory, create_specimen, count):
    """Put a mirrored or rotated copy of half of the training images in the test part."""
    for index in range(2 * count):
        pixels = create_specimen(index, (SIDE, SIDE))
        _save_anonymously(directory / "train", index, [(pixels, "jpg")])
        if index < count:
            copy = pixels[::-1] if index % 4 < 2 else np.rot90(pixels, 2)
            save_image(directory / "test" / get_label(index) / f"{index}.jpg", copy)


def write_overlapping_crops(directory, create_specimen, count):
    for index in range(count):
        pixels = create_specimen(index, (SIDE + 20, SIDE + 20))
        corners = np.random.default_rng(index).permutation([(0, 0), (3, 20), (20, 7), (12, 12)])
        crops = [pixels[top : top + SIDE, left : left + SIDE] for top, left in corners]
        _save_anonymously(directory, index, [(crop, "png") for crop in crops])


def write_named_tiles(directory, create_specimen, count):
    for index in range(count):
        pixels = create_specimen(index, (2 * SIDE, 2 * SIDE))
        tiles = [tile for row in np.vsplit(pixels, 2) for tile in np.hsplit(row, 2)]
        for number, tile in enumerate(tiles):
            save_image(directory / get_label(index) / f"img{index}_tile{number}.png", tile)


def write_image_sizes(directory, create_specimen, count, sides=(32, 96)):
    for index in range(count):
        side = sides[index % 2]
        pixels = create_specimen(index, (side, side))
        save_image(directory / get_label(index) / f"{index}.png", pixels)


def create_ellipse(side, radii, angle=0):
    y, x = np.indices((side, side)) - (side - 1) / 2
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return np.hypot(along / radii[0], across / radii[1]) < 1


def _write_masked_images(directory, create_specimen, masks):
    for index, mask in enumerate(masks):
        path = directory / get_label(index) / f"{index}.png"
        save_image(path, create_specimen(index, mask.shape))
        save_image(path.with_stem(f"{index}_mask"), mask)


def write_mask_areas(directory, create_specimen, count):
    masks = [create_ellipse(96, (radius, radius)) for radius in (20, 45)]
    _write_masked_images(directory, create_specimen, masks * (count // 2))


def write_mask_outlines(directory, create_specimen, count):
    """Write round masks in one class, and elongated ones of any direction in the other."""
    random, masks = np.random.default_rng(0), []
    for index in range(count):
        radius, elongation = random.uniform(14, 26), 1 + index % 2
        radii = radius * elongation, radius / elongation
        masks.append(create_ellipse(112, radii, random.uniform(0, np.pi)))
    _write_masked_images(directory, create_specimen, masks)


def write_thin_masks(directory, create_specimen, count):
    """Write round masks in one class, and stripes from 7 to 30 pixels wide in the other."""
    half_widths = np.random.default_rng(0).uniform(3.5, 15, count)
    masks = [
        create_ellipse(48, (1000, half_width) if index % 2 else (16, 16))
        for index, half_width in enumerate(half_widths)
    ]
    _write_masked_images(directory, create_specimen, masks)


def write_mask_directions(directory, create_specimen, count):
    """Write masks of equal area, horizontal in one class and vertical in the other."""
    mask = create_ellipse(96, (46, 12))
    _write_masked_images(directory, create_specimen, [mask, mask.T] * (count // 2))


RELATED_IMAGE_WRITERS = [
    write_jpeg_copies,
    write_resized_copies,
    write_mirrored_copies,
    write_copies_across_split,
    write_overlapping_crops,
    write_named_tiles,
]
SIZE_WRITERS = [
    write_image_sizes,
    write_mask_areas,
    write_mask_outlines,
    write_thin_masks,
    write_mask_directions,
]
