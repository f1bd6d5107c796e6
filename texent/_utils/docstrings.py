"""Descriptions of the parameters that several public functions share."""

import re
from collections.abc import Callable
from typing import Any

_PARAMETERS = {
    "data": """\
folder : str, path-like or sequence
    A directory of images, a manifest, or a benchmark's name. Or a list of arrays, Pillow
    images, `Image` objects or file paths.""",
    "descriptor": """\
descriptor : str, dict, object or list of them, default "default"
    A name or entry as in a config, such as ``"vbfd: {radius: 5}"``; a function from an image
    array to a vector; a scikit-learn transformer; or a `BaseDescriptor`. An item of a list may
    be a ``(label, descriptor)`` tuple.""",
    "classifier": """\
classifier : str, dict, object or list of them, default "kernel-ridge"
    A name or entry as in a config, or any object with ``fit`` and ``predict``. An item of a
    list may be a ``(label, classifier)`` tuple.""",
    "labels": """\
labels, groups : str or sequence, optional
    Regular expressions whose first capture group in an image's path is its class and its group.
    For a list of images, one value per image. Images of one group share a fold.
targets : sequence of float, optional
    For a list of images, the number to predict for each.
regions : str or path-like, optional
    A file or directory of region annotations, or ``"none"`` to ignore those beside the images.""",
    "dataset": """\
title : str, optional
    The name of the data set in results.
classes : int, optional
    Use only the first `classes` classes.
crop : int, optional
    Use only the central square of this side.
alpha : {"auto", "mask", "band"}, default "auto"
    Whether a TIFF's alpha channel is transparency or a measurement.
mask_orientation : {"auto", "stored", "displayed"}, default "auto"
    Whether masks match an EXIF-rotated photograph as it is stored or as it is displayed.""",
    "range": """\
range : str, optional
    The intensity range of high-bit-depth images, such as ``"12-bit"`` or ``"0:4095"``.""",
    "read_options": """\
alpha, mask_orientation : str, optional
    How ambiguous files are read, as in `train`. By default, as in the model's training.""",
    "skip_bad": """\
skip_bad : bool, default False
    Continue without the files that cannot be used.""",
    "method": """\
channels : str, optional
    The channels of every descriptor that does not set its own: names or 1-based indices joined
    by commas, ``"grey"``, ``"rgb"``, ``"opponent"`` or ``"all"``.
invariant : {"rotation", "lighting"} or list of them, optional
    Make the descriptors ignore these properties, even if they separate the classes.""",
    "sampling": """\
window : int, optional
    Cut images into squares of this side.
placement : {"cover", "stride", "lattice", "random", "centre"}, optional
    Where the windows lie. By default they cover the whole image.
stride : int, optional
    The distance between windows, by default their side.
count : int, optional
    The number of windows per image, for the placements lattice and random.
whole : bool, default False
    Measure images and masks whole even if they differ in size, which can reveal their class.
seed : int, optional
    The seed of the folds and of random windows, by default 0.""",
    "validation": """\
split : str, optional
    ``"grouped"``, ``"leave-one-out"``, ``"spatial"``, ``"given"`` or ``"windows"``. By default
    it is chosen from the data.
folds, repeats : int, optional
    The number of cross-validation folds and of repetitions, by default 10 and 1.
tuning : {"nested", "test-folds"}, optional
    Where candidates and features are selected. ``"test-folds"`` leaks, as some papers do.""",
    "prediction": """\
images : str, path-like, array or list of them
    Image files, directories, manifests, arrays, Pillow images or `Image` objects.
groups : str or sequence, optional
    A regular expression whose first capture group in a path is its group, or one value per
    file. There is then one prediction per group.
false_alarm_rate : float, default 0.05
    The largest expected fraction of images of known classes that are flagged as unknown.
coverage : float, default 0.9
    For regression, the probability that the prediction interval contains the true value.""",
    "execution": """\
jobs : int, optional
    The number of cores to use, by default all.
runtime : Runtime, optional
    The cache, cluster and message options.""",
}


def insert_shared_parameters[F: Callable[..., Any]](function: F) -> F:
    """Replace each line of the form `{name}` in the docstring with those parameters."""
    if function.__doc__:
        pattern = re.compile(r"^\{(\w+)\}$", re.MULTILINE)
        function.__doc__ = pattern.sub(lambda match: _PARAMETERS[match[1]], function.__doc__)
    return function
