"""The images of a data set: a file, one of its pages, or one of its annotated regions."""

from collections.abc import Sequence
from typing import NamedTuple

from texent.datasets.index import ImageSource
from texent.datasets.pairing import parse_case_name
from texent.images.metadata import ImageMetadata


class ImageRecord(NamedTuple):
    """One image, without its pixels."""

    source: ImageSource
    metadata: ImageMetadata
    position: int = 0  # among the images of its file

    @property
    def name(self) -> str:
        """The file's name, followed by the number of the page or region, if there is one."""
        name, region = self.source.name, self.metadata.region
        if self.metadata.page:
            name += f"#{self.metadata.page}"
        return name if region is None else f"{name}#region{region + 1}"

    @property
    def label(self) -> str:
        """The class of the region or the file."""
        region = self.metadata.region
        return self.source.label if region is None else self.source.regions[region].label

    @property
    def target(self) -> float | None:
        """The number to predict for the region or the file."""
        region = self.metadata.region
        return self.source.target if region is None else self.source.regions[region].target


def build_records(
    sources: Sequence[ImageSource], metadata: Sequence[Sequence[ImageMetadata]]
) -> list[ImageRecord]:
    """Return a record for each image, given the metadata of each source's images."""
    return [
        ImageRecord(source, image_metadata, position)
        for source, file_metadata in zip(sources, metadata, strict=False)
        for position, image_metadata in enumerate(file_metadata)
    ]


def list_identity_keys(record: ImageRecord) -> list[tuple[str, str]]:
    """Return the keys by which records certainly belong to one group."""
    keys = [
        ("file", record.source.path or record.source.name),
        ("group", record.source.group),
        ("subject", record.metadata.subject),
        ("pixels", record.metadata.digest),
        ("pixels", record.metadata.unmasked_digest),
    ]
    # A shared mask alone may be an atlas or a field of view, so the case name must agree too.
    if record.source.masks and (case := parse_case_name(record.source.name)):
        keys += [("case", f"{mask}/{case}") for mask in record.source.masks]
    return [key for key in keys if key[1]]
