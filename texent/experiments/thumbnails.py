"""Renders small JPEG previews of the samples that a report shows."""

import io
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from texent._utils.errors import TexentError
from texent._utils.parallel import map_in_threads
from texent.experiments.trials import TrialResult
from texent.extraction.image_file import ImageFile
from texent.images.channels import render_preview
from texent.images.image import Image

THUMBNAIL_SIDE = 128


def _encode_thumbnail(image: Image, intensity_range: str | None) -> bytes:
    import PIL.Image

    preview, stream = PIL.Image.fromarray(render_preview(image, intensity_range)), io.BytesIO()
    preview.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), PIL.Image.Resampling.BOX)
    preview.save(stream, "JPEG", quality=85)
    return stream.getvalue()


def _render_file(result: TrialResult, rows: list[int]) -> dict[int, bytes]:
    """Render `rows`, which all come from one file."""
    table, thumbnails = result.data.table, {}
    records = [table.records[index] for index in table.image_indices[rows]]
    file = ImageFile(records[0].source, result.data.index.read_options)
    try:
        for row, record in zip(rows, records, strict=True):
            image = file.get_image(record.position)
            if table.plan.shape and not result.is_scored_per_image:
                corner = table.corners[row] - (record.metadata.top, record.metadata.left)
                # A small region is padded to the size of the window, which then exceeds it.
                image = image.crop(*corner, *np.minimum(table.plan.shape, image.shape - corner))
            thumbnails[row] = _encode_thumbnail(image, table.plan.range)
    except TexentError, IndexError:  # The file was removed or changed after it was measured.
        return {}
    return thumbnails


def render_thumbnails(result: TrialResult, rows: Sequence[int]) -> dict[int, bytes]:
    """Return a JPEG for each of `rows`: its window, or its image if scores count images.

    Each file is decoded once. Rows of files that can no longer be read are omitted.
    """
    table, rows_by_file = result.data.table, defaultdict(list)
    for row in dict.fromkeys(rows):
        rows_by_file[id(table.records[table.image_indices[row]].source)].append(row)
    files = map_in_threads(partial(_render_file, result), list(rows_by_file.values()))
    return {row: thumbnail for file in files for row, thumbnail in file.items()}
