"""Applies a model to images."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from texent._utils.arrays import Array
from texent._utils.blas import limit_blas_threads
from texent._utils.errors import TexentError, format_count, format_truncated_list
from texent._utils.files import StrPath, check_replaceable, expand_path, write_files_atomically
from texent._utils.runtime import Runtime
from texent._utils.settings import Settings
from texent._utils.text import format_csv
from texent.datasets.index import DatasetIndex
from texent.datasets.inputs import index_inputs
from texent.datasets.labels import assign_groups
from texent.extraction.pipeline import extract_features
from texent.extraction.plan import ExtractionOptions
from texent.extraction.records import ImageRecord
from texent.images.image import GREY, is_single_image
from texent.learning.tasks import average_by_unit
from texent.model.model import Model

# One heading per line. Release 0.1.0 wrote no column `unknown`.
_HEADER = re.compile(
    r"(path|group)\npredicted\n(lower\nupper\nwindows|probability\nwindows(\np_.*)+(\nunknown)?)"
)


class PredictionOptions(Settings):
    """The options of `Model.predict` and of maps."""

    stride: int | None = Field(default=None, ge=1)
    false_alarm_rate: float = Field(default=0.05, gt=0, lt=1)
    coverage: float = Field(default=0.9, gt=0, lt=1)
    range: str | None = None
    skip_bad: bool = False


def _has_predictions_header(path: Path) -> bool:
    """Return whether a file has the columns of `Predictions.csv`, and no others."""
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            header = next(csv.reader(stream))
    except ValueError, csv.Error:
        return False
    return _HEADER.fullmatch("\n".join(header)) is not None


def check_predictions_path(path: Path) -> None:
    """Raise an error unless `path` is a new CSV file or holds earlier predictions."""
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        raise TexentError(f"{path}: predictions are written as .csv.")
    cause = "exists, and texent did not write it or its columns have changed"
    check_replaceable(path, _has_predictions_header, cause)


@dataclass(repr=False)
class Predictions:
    """A model's predictions, with one row per image or, with `groups`, per group.

    Attributes
    ----------
    paths : list of str
        The name of each image or group.
    predicted : list of str or list of float
        The most probable class, or the predicted value.
    classes : list of str
        The model's classes. The list is empty for regression.
    probabilities : ndarray of shape (n_rows, n_classes)
        The mean over each image's windows, and then over each group's images.
    unknown : list of bool, or None
        Whether each row resembles no training class. None for regression, and if the model has
        too few training groups or is from release 0.1.0.
    intervals : ndarray of shape (n_rows, 2), or None
        The prediction interval of a regression.
    windows : list of int
        The number of windows that each row averages.
    notes : list of str
        Skipped files, and how the images differ from the training images.
    """

    paths: list[str]
    predicted: list[Any]
    classes: list[str]
    probabilities: Array
    unknown: list[bool] | None
    intervals: Array | None
    windows: list[int]
    notes: list[str]
    records: list[ImageRecord]
    is_grouped: bool

    def csv(self) -> str:
        """Return the predictions as CSV text.

        Returns
        -------
        str
        """
        missing = [""] * len(self.paths)
        columns: list[tuple[str, list[Any]]] = [
            ("group" if self.is_grouped else "path", self.paths),
            ("predicted", self.predicted),
        ]
        if self.classes:
            rounded = self.probabilities.round(6)
            columns += [("probability", rounded.max(axis=1).tolist()), ("windows", self.windows)]
            columns += zip(
                (f"p_{label}" for label in self.classes), rounded.T.tolist(), strict=True
            )
            flags = [str(flag).lower() for flag in self.unknown] if self.unknown else missing
            columns.append(("unknown", flags))
        else:
            lower, upper = (
                (missing, missing) if self.intervals is None else self.intervals.T.tolist()
            )
            columns += [("lower", lower), ("upper", upper), ("windows", self.windows)]
        header, values = zip(*columns, strict=True)
        return format_csv([header, *zip(*values, strict=True)])

    def save(self, path: StrPath) -> None:
        """Write the predictions as CSV.

        Parameters
        ----------
        path : str or path-like
            Earlier predictions at this path are replaced; any other file is not.
        """
        target = expand_path(path)
        check_predictions_path(target)
        write_files_atomically(target.parent, {target.name: self.csv()})

    def __repr__(self) -> str:
        return f"<Predictions: {format_truncated_list(map(str, self.predicted))}>"


def list_mismatch_notes(model: Model, records: list[ImageRecord]) -> list[str]:
    """Return a note for each way in which images differ from the training images."""
    plan, training = model.plan, model.training
    parts = model.descriptor.expand_parts(plan.channels)
    uses_colour = plan.channels != GREY and any("grey" not in part.channels for part in parts)
    names_by_note = defaultdict(list)
    for record in records:
        metadata, name = record.metadata, record.name
        if uses_colour and metadata.channels == GREY:
            names_by_note["The model uses colour, but these images are grey"].append(name)
        if metadata.depth not in training["depth"]:
            names_by_note[f"The model was not trained on {metadata.depth} pixels"].append(name)
        if (
            training["masks"] == training["images"]
            and not training.get("regions")
            and not metadata.area
        ):
            names_by_note["The model was trained with masks, but these have none"].append(name)
        if metadata.pixel_count < (plan.area or 0):
            names_by_note["These masks are smaller than any in training"].append(name)
    return [f"{note}: {format_truncated_list(names, 3)}." for note, names in names_by_note.items()]


def index_model_inputs(model: Model, images: Any, intensity_range: str | None) -> DatasetIndex:
    """Return the index of one or several files, directories, manifests or arrays."""
    inputs = [images] if isinstance(images, str) or is_single_image(images) else images
    return index_inputs(inputs, bool(intensity_range or model.plan.range), model.read_options)


def _assign_input_groups(index: DatasetIndex, groups: Any) -> DatasetIndex:
    if isinstance(groups, str):
        return assign_groups(index, groups)
    if not isinstance(groups, Collection):
        raise TexentError(f"`groups` must be a pattern or a sequence, not {type(groups).__name__}.")
    if len(groups) != len(index.sources):
        raise TexentError(
            f"`groups` has {format_count(len(groups), 'value')} for "
            f"{format_count(len(index.sources), 'image')}."
        )
    index.sources = [s._replace(group=str(g)) for s, g in zip(index.sources, groups, strict=True)]
    return index


def predict_images(
    model: Model, images: Any, groups: Any, options: PredictionOptions, runtime: Runtime
) -> Predictions:
    """Implement `Model.predict`."""
    plan, pipeline = model.get_prediction_plan(options.range), model.pipeline
    index = index_model_inputs(model, images, options.range)
    if groups is not None:
        index = _assign_input_groups(index, groups)
    extraction_options = ExtractionOptions(skip_bad=options.skip_bad)
    table = extract_features(index, [model.descriptor], extraction_options, runtime, plan)
    x, records, units = table.get_matrix(model.descriptor), table.records, table.image_indices
    with limit_blas_threads():
        window_outputs = pipeline.predict_outputs(x)
        novelty = pipeline.compute_novelty(x, window_outputs) if pipeline.has_novelty else None

    names, (_, outputs) = (
        [record.name for record in records],
        average_by_unit(window_outputs, units),
    )
    if groups is not None:
        positions: dict[str, int] = {}
        image_groups = np.array(
            [positions.setdefault(r.source.group, len(positions)) for r in records]
        )
        names, (_, outputs) = list(positions), average_by_unit(outputs, image_groups)
        units = image_groups[units]

    notes = table.notes + list_mismatch_notes(model, records)
    unknown = intervals = None
    if novelty is not None:
        unknown = pipeline.is_unknown(novelty, units, options.false_alarm_rate).tolist()
    if pipeline.has_interval:
        intervals = outputs + pipeline.get_interval_half_width(options.coverage) * np.array([-1, 1])
    is_regression = pipeline.is_regression
    return Predictions(
        paths=names,
        predicted=outputs[:, 0].tolist()
        if is_regression
        else [model.classes[i] for i in outputs.argmax(axis=1)],
        classes=model.classes,
        probabilities=outputs[:, : len(model.classes)],
        unknown=unknown,
        intervals=intervals,
        windows=np.bincount(units).tolist(),
        notes=notes,
        records=records,
        is_grouped=groups is not None,
    )
