"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def declare_option(description: str, *flags: str, metavar: str | None = None) -> Any:
    """Return an option whose help text states its own default."""
    return Option(*flags, help=description, metavar=metavar, show_default=False)


Source = Annotated[
    Path, Argument(help="A directory of images, a manifest or a benchmark's name.", metavar="PATH")
]
ModelFile = Annotated[Path, Argument(help="A model file from 'texent train'.", metavar="MODEL")]
ResultsDirectory = Annotated[
    Path | None,
    declare_option(
        "Output directory.  [default: texent-results/NAME]", "--out", "-o", metavar="DIR"
    ),
]

Descriptors = Annotated[
    list[str] | None,
    declare_option(
        "Descriptor: default, pretrained, multiq, vbfd, lbp, glcm, gabor and others. Set "
        "parameters as in 'vbfd: {radius: 5}', and concatenate as in multiq+vbfd.",
        *("--descriptor", "-d"),
        metavar="NAME",
    ),
]
Classifiers = Annotated[
    list[str] | None,
    declare_option(
        "Classifier: kernel-ridge (the default), naive-bayes, knn, lda, shrinkage-lda, svm, "
        "logistic or random-forest.",
        *("--classifier", "-c"),
        metavar="NAME",
    ),
]
Channels = Annotated[
    str | None,
    declare_option(
        "Channels to measure: grey, rgb, opponent, all, or names or indices joined by commas.",
        metavar="NAMES",
    ),
]
Invariant = Annotated[
    list[str] | None,
    declare_option(
        "Ignore 'rotation' or 'lighting', even if it separates the classes.", metavar="PROPERTY"
    ),
]

Labels = Annotated[
    str | None,
    declare_option(
        "Regular expression whose first capture group in a path is the class.", metavar="REGEX"
    ),
]
Groups = Annotated[
    str | None,
    declare_option(
        "Regular expression whose first capture group in a path is the group ID. Images with the "
        "same ID are assigned to the same fold.",
        metavar="REGEX",
    ),
]
Regions = Annotated[
    str | None,
    declare_option(
        "File or directory of region annotations: label images, LabelMe, Pascal VOC, COCO or "
        "GeoJSON. 'none' ignores annotations beside the images.",
        metavar="PATH",
    ),
]
Range = Annotated[
    str | None,
    declare_option(
        "Intensity range of high-bit-depth images: 12-bit, 16-bit or LOW:HIGH.", metavar="RANGE"
    ),
]
Alpha = Annotated[
    str | None, declare_option("Read a TIFF's alpha channel as 'mask' or 'band'.", metavar="ROLE")
]
MaskOrientation = Annotated[
    str | None,
    declare_option(
        "Match masks to EXIF-rotated photographs as 'stored' or 'displayed'.", metavar="STATE"
    ),
]
SkipBad = Annotated[bool, declare_option("Continue without unusable files.", "--skip-bad")]

Window = Annotated[int | None, declare_option("Cut images into squares of this side.", metavar="N")]
Stride = Annotated[
    int | None, declare_option("Distance between windows.  [default: their side]", metavar="N")
]
Placement = Annotated[
    str | None,
    declare_option(
        "Window positions: cover (the whole image), stride (a plain grid) or centre.",
        metavar="NAME",
    ),
]
Whole = Annotated[
    bool, declare_option("Measure images and masks whole even if they differ in size.", "--whole")
]

Jobs = Annotated[
    int | None, declare_option("Number of cores.  [default: all]", "--jobs", "-j", metavar="N")
]
Scheduler = Annotated[
    str | None, declare_option("Measure on the workers of this dask scheduler.", metavar="ADDRESS")
]
NoCache = Annotated[bool, declare_option("Neither read nor write the cache.", "--no-cache")]
