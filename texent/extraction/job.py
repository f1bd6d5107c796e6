"""A worker's job description, the cache keys of its measurements, and its result."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from texent._utils.arrays import Array
from texent.descriptors.base import BaseDescriptor
from texent.descriptors.registry import get_cache_identity
from texent.extraction.plan import ExtractionPlan
from texent.images.metadata import ImageMetadata, compute_digest

ROWS_PER_ENTRY = 2048  # windows in one cache entry, which bounds a worker's memory
_WINDOWS_VERSION = 2  # Increase it when a plan would select other pixels.


class MeasurementGroup(NamedTuple):
    """Descriptors whose features derive from one measurement."""

    parts: tuple[BaseDescriptor, ...]
    identity: str | None  # None if the measurement must not be cached


def group_by_measurement(parts: list[BaseDescriptor]) -> tuple[MeasurementGroup, ...]:
    """Group distinct descriptors by their cache identity. Those without one stay separate."""
    groups: dict[str | int, list[BaseDescriptor]] = defaultdict(list)
    for position, part in enumerate(dict.fromkeys(parts)):
        groups[get_cache_identity(part) or position].append(part)
    return tuple(
        MeasurementGroup(tuple(members), key if isinstance(key, str) else None)
        for key, members in groups.items()
    )


def get_plan_signature(metadata: ImageMetadata) -> tuple[object, ...]:
    """Return a value that is equal for 8-bit images without masks that lead to the same plan."""
    return metadata.height, metadata.width, metadata.channels, metadata.depth, metadata.area


@dataclass(frozen=True)
class Job:
    """Instructions for every batch of files of one pass over a data set."""

    cache_path: Path | None
    bundled: bool = False
    plan: ExtractionPlan | None = None  # Without one, only metadata is collected.
    groups: tuple[MeasurementGroup, ...] = ()
    with_signatures: bool = False  # for the detection of related images
    required_signature: tuple[object, ...] | None = None  # Other images are not measured.
    _key_prefixes: dict[object, bytes] = field(default_factory=dict, init=False, compare=False)

    def get_cache_key(self, identity: str, metadata: ImageMetadata, start: int = 0) -> bytes:
        """Return 16 bytes that identify a measurement and its windows, and 16 for the pixels."""
        variant = identity, metadata.is_high_bit_depth, metadata.channels, start
        if variant not in self._key_prefixes and (plan := self.plan):
            dependencies = {
                "version": _WINDOWS_VERSION,
                "measurement": identity,
                "rows": [start, ROWS_PER_ENTRY],
                "sampling": plan.sampling.get_parameters(),
                "shape": plan.shape,
                "crop": plan.crop,
                "channels": [metadata.channels, plan.channels],
                "masked": plan.masked,
                "area": plan.area,
                "range": plan.range if metadata.is_high_bit_depth else None,
                "perturbation": plan.perturbation,
            }
            if plan.mirrored_side:
                dependencies["mirrored_side"] = plan.mirrored_side
            if plan.resize:
                dependencies["resize"] = plan.resize
            if plan.perturbation:
                dependencies["window_step"] = plan.window_step
            text = json.dumps(dependencies, sort_keys=True)
            self._key_prefixes[variant] = compute_digest(text.encode())
        return self._key_prefixes[variant] + bytes.fromhex(metadata.digest)


@dataclass
class BatchResult:
    """A worker's output. Rows are ordered by file, then by image, then by window."""

    metadata: list[list[ImageMetadata]] = field(default_factory=list)  # per file
    errors: dict[int, str] = field(default_factory=dict)  # by file index
    chunks: list[tuple[int, int, int]] = field(default_factory=list)  # file, position, row count
    corners: list[Array] = field(default_factory=list)
    features: dict[tuple[int, int], list[Array]] = field(  # by index of group and part
        default_factory=lambda: defaultdict(list)
    )
    signatures: dict[str, Array] = field(default_factory=dict)  # by pixel digest
    seconds: dict[int, list[float]] = field(  # per window, by index of group
        default_factory=lambda: defaultdict(list)
    )
    measured_files: set[int] = field(default_factory=set)
    cache_entries: dict[bytes, bytes] = field(default_factory=dict)  # for the parent to write

    def extend(self, other: BatchResult) -> None:
        """Append the result of the next batch."""
        offset = len(self.metadata)
        self.metadata += other.metadata
        self.errors |= {offset + index: cause for index, cause in other.errors.items()}
        self.chunks += [
            (offset + index, position, count) for index, position, count in other.chunks
        ]
        self.corners += other.corners
        self.signatures |= other.signatures
        self.measured_files |= {offset + index for index in other.measured_files}
        for key, blocks in other.features.items():
            self.features[key] += blocks
        for group_index, seconds in other.seconds.items():
            self.seconds[group_index].append(median_low(seconds))
