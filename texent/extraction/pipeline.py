"""Extracts the features of a data set. Every command and estimator calls `extract_features`.

The plan depends on the metadata of every image, but most data sets are uniform. So the plan is
inferred from the first file, and one pass usually suffices. If another image needs a different
plan, that pass has collected the metadata, and a second one measures.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain
from math import ceil, prod
from statistics import median_low

import numpy as np

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.blas import limit_blas_threads
from texent._utils.errors import TexentError, format_count, format_truncated_list, prefix_errors
from texent._utils.parallel import get_core_count
from texent._utils.runtime import Runtime
from texent._utils.text import escape_control_characters
from texent.datasets.benchmarks import format_install_advice
from texent.datasets.index import DatasetIndex
from texent.descriptors.base import Descriptor, check_equal_lengths
from texent.extraction.cache import Cache, get_cache_path
from texent.extraction.image_file import ImageFile, NotBundledError
from texent.extraction.job import BatchResult, Job, get_plan_signature, group_by_measurement
from texent.extraction.notes import list_image_notes
from texent.extraction.plan import (
    ExtractionOptions,
    ExtractionPlan,
    find_undersized_masks,
    resolve_plan,
)
from texent.extraction.records import ImageRecord, build_records
from texent.extraction.table import WindowTable
from texent.extraction.worker import process_batch
from texent.images.metadata import ImageMetadata

type SizeCheck = Callable[[ExtractionPlan, int], None]  # takes the plan and the window count

_BATCH_PIXELS = 2**22
_BATCH_FILES = 1000
_SERIAL_BATCH_FILES = 256


def scan_metadata(index: DatasetIndex) -> list[ImageRecord]:
    """Return the records of a data set in memory, without using the cache."""
    files = (ImageFile(source, index.read_options) for source in index.sources)
    return build_records(index.sources, [file.get_metadata() for file in files])


def _count_windows(plan: ExtractionPlan, images: Iterable[ImageMetadata]) -> int:
    """Return an upper estimate of the number of windows, without decoding any mask."""
    layouts = Counter((plan.get_size(image), image.area) for image in images)
    if plan.map_corners:
        return layouts.total() * len(plan.map_corners)
    if plan.shape is None:
        return layouts.total()
    total = 0
    for (size, area), image_count in layouts.items():
        window_count = plan.sampling.count_max_windows(size, plan.shape)
        if area and not plan.sampling.count:  # The windows on a mask's outline reach beyond it.
            fraction = (2 * area + 4 * prod(plan.shape)) / prod(size)
            window_count = ceil(window_count * min(fraction, 1))
        total += image_count * window_count
    return total


def _build_invalid_files_error(index: DatasetIndex, errors: dict[int, str]) -> TexentError:
    lines = [f"{format_count(len(errors), 'file')} cannot be used:"]
    for position in sorted(errors):
        name = escape_control_characters(index.sources[position].name)
        lines.append(f"  {name}: {errors[position]}")
    if index.benchmark:
        lines.append(format_install_advice(index.benchmark))
    elif len(errors) < len(index.sources):
        lines.append("Fix or remove them, or set `skip_bad`.")
    return TexentError("\n".join(lines))


def check_intensity_scale(records: Sequence[ImageRecord], plan: ExtractionPlan) -> None:
    """Raise an error if an image's values are on another scale than the training range."""
    if names := [record.name for record in records if plan.is_other_scale(record.metadata)]:
        raise TexentError(
            f"the values of {format_truncated_list(names, 3)} are on another scale than the "
            f"training range {plan.range}. Set their range, such as `range=0:1` or `range=16-bit`."
        )


def _join_rows(blocks: list[Array], keep: Array, dtype: type) -> Array:
    """Concatenate the kept rows. Each block is freed once copied, which halves the peak memory."""
    joined: Array = np.empty((np.count_nonzero(keep), blocks[0].shape[1]), dtype)
    read_end, write_end = len(keep), len(joined)
    while blocks:
        block = blocks.pop()
        kept = block[keep[read_end - len(block) : read_end]]
        joined[write_end - len(kept) : write_end] = kept
        read_end, write_end = read_end - len(block), write_end - len(kept)
    return joined


def _build_table(
    index: DatasetIndex, job: Job, plan: ExtractionPlan, result: BatchResult, notes: list[str]
) -> WindowTable:
    usable = [[] if i in result.errors else images for i, images in enumerate(result.metadata)]
    records = build_records(index.sources, usable)
    file_indices, positions, row_counts = np.array(result.chunks).T
    keep = np.repeat(~np.isin(file_indices, list(result.errors)), row_counts)
    first_records = np.cumsum([0, *map(len, usable)])
    image_indices = np.repeat(first_records[file_indices] + positions, row_counts)[keep]
    features = {}
    for (group_index, part_index), blocks in result.features.items():
        part = job.groups[group_index].parts[part_index]
        check_equal_lengths(part, [block.shape[1] for block in blocks])
        is_numeric = blocks[0].dtype != object
        features[part] = values = _join_rows(blocks, keep, float if is_numeric else object)
        if is_numeric and not (is_finite := np.isfinite(values.sum(axis=1))).all():
            names = dict.fromkeys(records[i].name for i in image_indices[~is_finite])
            raise TexentError(
                f"{part.prefix} is NaN or infinite for {format_truncated_list(names)}."
            )
    skipped = {index.sources[i].name: result.errors[i] for i in sorted(result.errors)}
    return WindowTable(
        plan=plan,
        records=records,
        image_indices=image_indices,
        corners=_join_rows(result.corners, keep, np.int64),
        features=features,
        # The median excludes the call that loads the compiled code.
        seconds={job.groups[i].parts: median_low(times) for i, times in result.seconds.items()},
        notes=[
            *index.notes,
            *notes,
            *list_image_notes(records, plan),
            *(f"Skipped {name}: {cause}" for name, cause in skipped.items()),
        ],
        skipped=skipped,
        signatures=result.signatures,
    )


@dataclass
class _Extraction:
    """The state of one call of `extract_features`."""

    index: DatasetIndex
    descriptors: Sequence[Descriptor]
    options: ExtractionOptions
    runtime: Runtime
    check_size: SizeCheck | None
    cache: Cache
    files: list[ImageFile]

    def create_job(self, plan: ExtractionPlan, images: Sequence[ImageMetadata]) -> Job:
        """Return the job that measures under `plan`, if the result is within the limits."""
        parts = [part for item in self.descriptors for part in item.expand_parts(plan.channels)]
        window_count = _count_windows(plan, images)
        limits.check_range("the number of windows", window_count, 0, limits.MAX_WINDOWS)
        cell_count = window_count * sum(len(part.get_feature_names()) for part in set(parts))
        limits.check_range("the number of feature values", cell_count, 0, limits.MAX_FEATURE_CELLS)
        if self.check_size:
            self.check_size(plan, window_count)
        with_signatures = self.options.for_learning and not self.index.benchmark
        groups = group_by_measurement(parts)
        return Job(self.cache.path, self.index.bundled, plan, groups, with_signatures)

    def create_speculative_job(self, first_images: list[ImageMetadata]) -> Job:
        """Return the job that is valid if all files match the first, or a metadata-only job."""
        first = first_images[0] if first_images else None
        if not first or first.is_high_bit_depth or first.area or first.region is not None:
            return Job(self.cache.path, self.index.bundled)
        has_one_image_per_class = len({s.label for s in self.index.sources}) == len(self.files)
        options = self.options
        if not has_one_image_per_class:
            options = replace(options, for_learning=False)
        plan, _ = resolve_plan(build_records(self.index.sources, [first_images]), options)
        job = self.create_job(plan, [first] * len(self.files))
        return replace(job, required_signature=get_plan_signature(first))

    def run_job(self, job: Job, pixels_per_file: int, task: str) -> BatchResult:
        files, runtime, core_count = self.files, self.runtime, get_core_count()
        if self.cache.failure:
            job = replace(job, cache_path=None)
        size = min(
            _BATCH_FILES, _BATCH_PIXELS // pixels_per_file, ceil(len(files) / (8 * core_count))
        )
        size = max(size, 1)
        can_fork = all(group.parts[0].supports_fork for group in job.groups)
        # With few files, each image is distributed over the cores instead.
        is_distributed = runtime.scheduler or (can_fork and len(files) >= 2 * core_count > 2)
        if job.bundled or not can_fork:
            size = _SERIAL_BATCH_FILES
        local_count = len(files)
        if is_distributed and not job.bundled:
            # One file is measured here first, so that all forked workers inherit its kernels.
            local_count = 0 if runtime.scheduler else 1
        local, remote = (
            list(map(list, batched(subset, size, strict=False)))
            for subset in (files[:local_count], files[local_count:])
        )
        results = chain(
            (process_batch(job, batch, self.cache.write) for batch in local),
            runtime.map_batches(partial(process_batch, job), remote) if remote else (),
        )
        total = BatchResult()
        task = f"{task} {self.index.name}"
        for result in runtime.track_progress(task, results, list(map(len, local + remote))):
            self.cache.write(result.cache_entries)
            total.extend(result)
        return total

    def report_file_counts(self, result: BatchResult) -> None:
        name, say = self.index.name, self.runtime.say
        if self.index.bundled:
            say(f"{name}: no images found, so the bundled measurements are used.")
        else:
            measured = format_count(len(result.measured_files), "file")
            cached_count = len(self.files) - len(result.measured_files | set(result.errors))
            say(f"{name}: measured {measured}, {cached_count:,} cached.")

    def run(self, fixed_plan: ExtractionPlan | None) -> WindowTable:
        index, probe = self.index, Job(self.cache.path, self.index.bundled)
        self.cache.read([b"probe"])  # Detects a locked cache once, before any worker waits for it.
        if self.cache.failure:
            probe = replace(probe, cache_path=None)
        [first] = process_batch(probe, self.files[:1], self.cache.write, keep_pixels=True).metadata
        job = (
            self.create_job(fixed_plan, first) if fixed_plan else self.create_speculative_job(first)
        )
        result = self.run_job(job, sum(x.height * x.width for x in first) or 1, "Reading")

        if not (records := build_records(index.sources, result.metadata)):
            raise _build_invalid_files_error(index, result.errors)
        if fixed_plan:
            check_intensity_scale(records, fixed_plan)
        plan, notes = (fixed_plan, []) if fixed_plan else resolve_plan(records, self.options)
        images, required = [record.metadata for record in records], job.required_signature
        if plan != job.plan or (
            required and any(get_plan_signature(x) != required for x in images)
        ):
            job, measured_files = self.create_job(plan, images), result.measured_files
            del result
            result = self.run_job(job, max(x.height * x.width for x in images), "Measuring")
            result.measured_files |= measured_files

        if (plan.tiled or plan.area) and not fixed_plan:
            result.errors |= find_undersized_masks(result.metadata)
        if result.errors and (not self.options.skip_bad or len(result.errors) == len(self.files)):
            raise _build_invalid_files_error(index, result.errors)
        self.report_file_counts(result)
        return _build_table(index, job, plan, result, notes)


def extract_features(
    index: DatasetIndex,
    descriptors: Sequence[Descriptor],
    options: ExtractionOptions,
    runtime: Runtime,
    plan: ExtractionPlan | None = None,
    check_size: SizeCheck | None = None,
) -> WindowTable:
    """Return the features of every window of a data set.

    Parameters
    ----------
    index : DatasetIndex
        The files or arrays.
    descriptors : sequence of Descriptor
        What to extract. Measurements that several of them need are made once.
    options : ExtractionOptions
        From which, with the images' metadata, the plan is resolved.
    runtime : Runtime
        How the work is executed.
    plan : ExtractionPlan, optional
        A model's plan, used instead of resolving one.
    check_size : callable, optional
        Called with the plan and the number of windows before anything is measured.
    """
    is_cached = runtime.cache and not index.bundled and not (plan and plan.map_corners)
    cache = Cache(get_cache_path() if is_cached else None)
    files = [ImageFile(source, index.read_options) for source in index.sources]
    extraction = _Extraction(index, descriptors, options, runtime, check_size, cache, files)
    with prefix_errors(index.name), limit_blas_threads():
        try:
            return extraction.run(plan)
        except NotBundledError:
            raise TexentError(
                "the bundled measurements do not cover these windows and descriptors, and the "
                f"images are absent. {format_install_advice(index.benchmark or '')}"
            ) from None
        finally:
            cache.flush()
            if cache.failure:
                runtime.say(f"The cache is not in use ({get_cache_path()}: {cache.failure}).")
