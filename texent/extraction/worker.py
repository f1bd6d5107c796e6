"""Decodes and measures a batch of files. The same code runs locally and on a cluster."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.extraction.bundle import BundledCache
from texent.extraction.cache import Cache
from texent.extraction.entries import pack_entry, unpack_entry
from texent.extraction.image_file import ImageFile
from texent.extraction.job import ROWS_PER_ENTRY, BatchResult, Job, get_plan_signature
from texent.extraction.measurement import Measurements, concatenate_rows, measure_windows
from texent.extraction.selection import WindowSelection
from texent.extraction.signatures import SIGNATURE_IDENTITY, compute_image_signature
from texent.images.metadata import ImageMetadata, serialize_metadata

_MAX_QUEUED_PIXELS = 2**20  # of decoded images that wait to be measured


@dataclass(slots=True)
class _Chunk:
    """Consecutive windows of one image, which share a cache entry per measurement."""

    file_index: int
    position: int
    selection: WindowSelection
    corners: Array
    keys: list[bytes | None]  # per measurement group
    measurements: list[Measurements | None]


class _Worker:
    def __init__(self, job: Job, write: Callable[[Mapping[bytes, bytes]], None] | None) -> None:
        self.job, self.result = job, BatchResult()
        self.cache = BundledCache() if job.bundled else Cache(job.cache_path)
        self.write = write or self.result.cache_entries.update
        self.prefetched: dict[bytes, bytes] = {}
        self.queue: list[_Chunk] = []
        self.queued_files: list[ImageFile] = []
        self.queued_rows = self.queued_pixels = 0

    def store_entry(self, key: bytes, entry: bytes) -> None:
        if self.job.cache_path:
            self.write({key: entry})

    def read_cached_metadata(self, files: Sequence[ImageFile]) -> None:
        """Look up the whole batch in two queries: the metadata, then the first measurements."""
        job, result = self.job, self.result
        result.metadata = [[] for _ in files]
        for index, file in enumerate(files):
            try:
                file.compute_key()
            except TexentError as error:
                result.errors[index] = str(error)
        entries = self.cache.read([file.key for file in files if file.key])
        for index, file in enumerate(files):
            if file.key in entries or not file.source.path:
                try:
                    result.metadata[index] = file.get_metadata(entries.get(file.key))
                except TexentError as error:
                    result.errors[index] = str(error)
        identities = [group.identity for group in job.groups if group.identity]
        if job.with_signatures:
            identities.append(SIGNATURE_IDENTITY)
        images = [image for file_images in result.metadata for image in file_images]
        keys = [job.get_cache_key(identity, image) for image in images for identity in identities]
        self.prefetched = self.cache.read(keys)

    def enqueue_file(self, index: int, file: ImageFile) -> None:
        job, result = self.job, self.result
        if not result.metadata[index]:
            result.metadata[index] = file.get_metadata()
            self.store_entry(file.key, serialize_metadata(result.metadata[index]))
        images = result.metadata[index]
        required = job.required_signature
        if not job.plan or (required and any(get_plan_signature(x) != required for x in images)):
            return
        for position, metadata in enumerate(images):
            if not job.plan.includes_image(metadata):
                continue
            selection = WindowSelection(file, position, metadata, job.plan)
            corners = self.place_windows(selection)[:: job.plan.window_step]
            if job.with_signatures:
                self.add_signature(file, position, metadata)
            for start in range(0, len(corners), ROWS_PER_ENTRY):
                self.enqueue_chunk(index, position, selection, corners[start:], start)

    def place_windows(self, selection: WindowSelection) -> Array:
        if not selection.depends_on_mask:
            return selection.place_windows()
        key = self.job.get_cache_key("corners", selection.metadata)
        if not (entry := self.cache.read([key]).get(key)):
            self.store_entry(key, entry := pack_entry(selection.place_windows()))
        return unpack_entry(entry).rows.astype(np.int64)

    def add_signature(self, file: ImageFile, position: int, metadata: ImageMetadata) -> None:
        key = self.job.get_cache_key(SIGNATURE_IDENTITY, metadata)
        if not (entry := self.prefetched.get(key)):
            intensity_range = self.job.plan.range if self.job.plan else None
            entry = compute_image_signature(file.get_image(position), intensity_range).tobytes()
            self.store_entry(key, entry)
        self.result.signatures[metadata.digest] = np.frombuffer(entry, np.uint8)

    def enqueue_chunk(
        self, index: int, position: int, selection: WindowSelection, corners: Array, start: int
    ) -> None:
        corners, metadata = corners[:ROWS_PER_ENTRY], selection.metadata
        keys = [
            self.job.get_cache_key(group.identity, metadata, start) if group.identity else None
            for group in self.job.groups
        ]
        entries = self.cache.read([key for key in keys if key]) if start else self.prefetched
        cached = [unpack_entry(entries[key]) if key in entries else None for key in keys]
        self.queue.append(_Chunk(index, position, selection, corners, keys, cached))
        self.queued_rows += len(corners)
        if None in cached:
            self.queued_pixels += metadata.height * metadata.width
        if self.queued_rows >= ROWS_PER_ENTRY or self.queued_pixels >= _MAX_QUEUED_PIXELS:
            self.flush_queue()

    def set_measurements(self, chunk: _Chunk, group_index: int, value: Measurements) -> None:
        chunk.measurements[group_index] = value
        self.result.measured_files.add(chunk.file_index)
        if self.job.cache_path and (key := chunk.keys[group_index]):
            self.store_entry(key, pack_entry(*value))

    def measure_overlapping(self, chunk: _Chunk) -> None:
        """Use the descriptors' fast paths for many windows of one image."""
        shape, plan = chunk.selection.shape, self.job.plan
        if not (plan and shape and (image := chunk.selection.get_whole_image())):
            return
        for group_index, group in enumerate(self.job.groups):
            if chunk.measurements[group_index] is None:
                start = time.perf_counter()
                part, approximate = group.parts[0], bool(plan.map_corners)
                rows = part.measure_overlapping(image, chunk.corners, shape, approximate)
                if rows is not None:
                    seconds = time.perf_counter() - start
                    self.set_measurements(chunk, group_index, Measurements(rows, seconds))

    def measure_chunks(self, chunks: list[_Chunk], group_indices: tuple[int, ...]) -> None:
        """Measure chunks as one batch. After an error, find the files that caused it."""
        parts = [self.job.groups[index].parts[0] for index in group_indices]
        windows = [(c.selection, top, left) for c in chunks for top, left in c.corners.tolist()]
        try:
            measurements = measure_windows(parts, windows)
        except TexentError as error:
            if len(chunks) == 1:
                self.result.errors[chunks[0].file_index] = str(error)
                return
            for chunk in chunks:
                self.measure_chunks([chunk], group_indices)
            return
        for group_index, (rows, seconds) in zip(group_indices, measurements, strict=True):
            end = 0
            for chunk in chunks:
                start, end = end, end + len(chunk.corners)
                value = Measurements(rows[start:end], seconds * (end - start) / len(rows))
                self.set_measurements(chunk, group_index, value)

    def compute_features(self, chunks: list[_Chunk]) -> None:
        result = self.result
        for group_index, group in enumerate(self.job.groups):
            blocks = [block for chunk in chunks if (block := chunk.measurements[group_index])]
            rows = concatenate_rows(group.parts[0], [block.rows for block in blocks])
            if rows.dtype.kind in "bui":  # The cache stores integers in the narrowest type.
                rows = rows.astype(np.int64)
            start = time.perf_counter()
            for part_index, part in enumerate(group.parts):
                features = np.asarray(part.compute_features(rows))
                if features.ndim != 2 or len(features) != len(rows):
                    raise TexentError(
                        f"{part.prefix}: compute_features must return one row per window, but "
                        f"returned shape {features.shape} for {len(rows)}."
                    )
                result.features[group_index, part_index].append(features)
            feature_seconds = (time.perf_counter() - start) / len(group.parts)
            seconds = feature_seconds + sum(block.seconds for block in blocks)
            result.seconds[group_index].append(seconds / len(rows))
        result.chunks += [(c.file_index, c.position, len(c.corners)) for c in chunks]
        offsets = np.array([chunk.selection.offset for chunk in chunks])
        offsets = offsets.repeat([len(chunk.corners) for chunk in chunks], axis=0)
        result.corners.append(np.concatenate([chunk.corners for chunk in chunks]) + offsets)

    def flush_queue(self) -> None:
        """Compute the uncached measurements of the queued chunks, and then their features."""
        by_missing_groups = defaultdict(list)
        for chunk in self.queue:
            if len(chunk.corners) > 1 and None in chunk.measurements:
                try:
                    self.measure_overlapping(chunk)
                except TexentError as error:
                    self.result.errors[chunk.file_index] = str(error)
                    continue
            if missing := tuple(i for i, value in enumerate(chunk.measurements) if value is None):
                by_missing_groups[missing].append(chunk)
        for missing, chunks in by_missing_groups.items():
            self.measure_chunks(chunks, missing)
        if valid := [chunk for chunk in self.queue if chunk.file_index not in self.result.errors]:
            self.compute_features(valid)
        for file in self.queued_files:
            file.release_pixels()
        self.queue, self.queued_files, self.queued_rows, self.queued_pixels = [], [], 0, 0


def process_batch(
    job: Job,
    files: Sequence[ImageFile],
    write: Callable[[Mapping[bytes, bytes]], None] | None = None,
    keep_pixels: bool = False,
) -> BatchResult:
    """Run `job` on a batch of files.

    Parameters
    ----------
    job : Job
        What to extract.
    files : sequence of ImageFile
        The batch.
    write : callable, optional
        Receives new cache entries as they arise. Without it, they are returned in the result:
        only the process that started the run writes to the cache.
    keep_pixels : bool
        Whether the files stay decoded, for a pass that follows immediately.
    """
    worker = _Worker(job, write)
    worker.read_cached_metadata(files)
    for index, file in enumerate(files):
        if index not in worker.result.errors:
            try:
                worker.enqueue_file(index, file)
            except TexentError as error:
                worker.result.errors[index] = str(error)
        if worker.queued_pixels:
            worker.queued_files.append(file)
        elif not keep_pixels:
            file.release_pixels()
    worker.flush_queue()
    return worker.result
