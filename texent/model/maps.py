"""Slides a model's window over an image, for a map of its classes or values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import ceil, prod, sqrt

import numpy as np

from texent._kernels.masks import Shape, fill_outside_mask
from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.blas import limit_blas_threads
from texent._utils.errors import prefix_errors
from texent._utils.processes import map_in_processes
from texent._utils.runtime import Runtime
from texent.datasets.index import DatasetIndex, ImageSource
from texent.extraction.image_file import ImageFile
from texent.extraction.pipeline import check_intensity_scale, extract_features
from texent.extraction.plan import ExtractionOptions, ExtractionPlan
from texent.extraction.records import ImageRecord, build_records
from texent.images.channels import render_preview
from texent.images.image import Image
from texent.images.readers.georeference import read_georeference
from texent.model.class_map import ClassMap
from texent.model.model import Model
from texent.model.prediction import PredictionOptions
from texent.model.window_grid import WindowGrid

_MAX_DEFAULT_WINDOWS = 40_000
_MAX_RASTER_VALUES = 2**25  # in `probabilities` or `values`


def _build_grid(plan: ExtractionPlan, image: Image, stride: int | None) -> WindowGrid:
    """Place the model's window. A model of whole images or masks gets a square of their area."""
    side = min(plan.get_window_side(), *image.shape)
    shape = plan.shape or (side, side)
    if stride is None:
        stride = max(min(shape) // 4, ceil(sqrt(prod(image.shape) / _MAX_DEFAULT_WINDOWS)))
    return WindowGrid(image.shape, shape, stride, image.mask)


def _predict_tile(
    model: Model, plan: ExtractionPlan, name: str, image: Image, grid: WindowGrid, indices: Array
) -> tuple[Array, Array | None]:
    """Return the outputs and novelty scores of the windows with flat `indices`."""
    corners = grid.get_corners(indices)
    origin = corners.min(axis=0)
    size = np.minimum(corners.max(axis=0) + grid.shape, image.shape) - origin
    tile = image.crop(*origin.tolist(), *size.tolist())
    data = tile.data
    if tile.mask is not None:
        data = fill_outside_mask(data, tile.mask)
    source = ImageSource(name, image=Image(np.ascontiguousarray(data), None, image.channels))
    plan = replace(
        plan,
        shape=grid.shape,
        map_corners=tuple(map(tuple, (corners - origin).tolist())),
        crop=None,
        area=None,
        span=None,  # The scale was checked on the whole image.
    )
    index, descriptor = DatasetIndex("input", [source]), model.descriptor
    runtime = Runtime(say=lambda message: None)
    table = extract_features(index, [descriptor], ExtractionOptions(), runtime, plan)
    x, pipeline = table.get_matrix(descriptor), model.pipeline
    with limit_blas_threads():
        outputs = pipeline.predict_outputs(x)
        return outputs, pipeline.compute_novelty(x, outputs) if pipeline.has_novelty else None


def _predict_windows(
    model: Model, plan: ExtractionPlan, name: str, image: Image, grid: WindowGrid, runtime: Runtime
) -> tuple[Array, Array]:
    """Return the outputs, with one column per window of `grid`, and the novelty scores."""
    outputs = np.zeros((len(model.classes) or 1, grid.is_measured.size), np.float32)
    novelty = np.zeros(grid.is_measured.size)
    tiles, predict = grid.split_tiles(), partial(_predict_tile, model, plan, name, image, grid)
    if all(part.supports_fork for part in model.descriptor.expand_parts(plan.channels)):
        results = map_in_processes(predict, tiles, fallback="threads")
    else:
        results = map(predict, tiles)
    results = runtime.track_progress(f"Mapping {name}", results, list(map(len, tiles)))
    for tile, (tile_outputs, tile_novelty) in zip(tiles, results, strict=True):
        outputs[:, tile] = tile_outputs.T
        if tile_novelty is not None:
            novelty[tile] = tile_novelty
    return outputs, novelty


def _choose_raster_step(size: Shape, band_count: int) -> int:
    step = 1
    while ceil(size[0] / step) * ceil(size[1] / step) * band_count > _MAX_RASTER_VALUES:
        step += 1
    return step


def _map_image(
    model: Model,
    plan: ExtractionPlan,
    record: ImageRecord,
    image: Image,
    stride: int | None,
    false_alarm_rate: float,
    runtime: Runtime,
) -> ClassMap:
    source, name = record.source, record.name
    band_count, mask = len(model.classes) or 1, image.mask
    with prefix_errors(name):
        grid = _build_grid(plan, image, stride)
        value_count = grid.is_measured.size * band_count
        limits.check_range(
            "its number of windows times classes", value_count, 1, limits.MAX_MAP_VALUES
        )
    if record.position == 0:
        height, width = grid.shape
        runtime.say(f"Mapping {source.name}: {width}×{height} windows, {grid.stride} pixels apart.")
    outputs, novelty = _predict_windows(model, plan, name, image, grid, runtime)

    step = _choose_raster_step(image.shape, band_count)
    bands = grid.expand_values(outputs, step)
    if mask is not None:
        np.copyto(bands, np.nan, where=~mask[np.ix_(*grid.sample_pixels(step))])
    class_map = ClassMap(
        name=name,
        image=render_preview(image, plan.range),
        classes=model.classes,
        labels=np.broadcast_to(np.int16(-1), image.shape),
        step=step,
        georeference=read_georeference(source.path, image.shape) if source.path else {},
    )
    if model.pipeline.is_regression:
        return replace(class_map, values=bands[0])

    label_type = np.int16 if band_count < 2**15 else np.int32
    labels, unknown = grid.expand_values(outputs.argmax(axis=0).astype(label_type)), None
    if mask is not None:
        labels[~mask] = -1
    if model.pipeline.has_novelty:
        flags = model.pipeline.is_unknown(novelty, np.arange(len(novelty)), false_alarm_rate)
        unknown = grid.expand_values(flags) & (labels >= 0)
    probabilities = np.moveaxis(bands, 0, 2)
    return replace(class_map, labels=labels, unknown=unknown, probabilities=probabilities)


def compute_maps(
    model: Model,
    sources: list[ImageSource],
    stride: int | None,
    intensity_range: str | None,
    false_alarm_rate: float,
    runtime: Runtime,
) -> Iterator[ClassMap]:
    """Yield a map of each image or page, whole even if its source lists regions.

    Each image is measured in tiles on all cores, and only the predictions of a tile are kept.
    The parameters are those of `texent.predict_map`.
    """
    PredictionOptions(false_alarm_rate=false_alarm_rate)  # Validates it before the work.
    plan = model.get_prediction_plan(intensity_range)
    for source in sources:
        file = ImageFile(source._replace(regions=()), model.read_options)
        with prefix_errors(source.name):
            records = build_records([source], [file.get_metadata()])
        check_intensity_scale(records, plan)
        for record in records:
            image = file.get_image(record.position)
            yield _map_image(model, plan, record, image, stride, false_alarm_rate, runtime)
