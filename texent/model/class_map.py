"""The map of one image."""

from dataclasses import dataclass

import numpy as np

from texent._utils.arrays import Array
from texent.images.readers.georeference import Georeference


@dataclass(repr=False, eq=False, kw_only=True)
class ClassMap:
    """The predicted class or value at each pixel of an image.

    `texent.predict_map` returns one. Each pixel has the prediction of the window whose centre is
    nearest.

    Attributes
    ----------
    name : str
        The image's name, followed by its page number if the file has several.
    image : ndarray of uint8, shape (height, width) or (height, width, 3)
        A rendering of the image.
    classes : list of str
        The model's classes. The list is empty for regression.
    labels : ndarray of int, shape (height, width)
        The index in `classes` of the most probable class, also where `unknown` is true. It is -1
        outside the image's mask, and everywhere for regression.
    unknown : ndarray of bool, shape (height, width), or None
        Whether the pixel resembles no training class. None for regression, and if the model has
        too few training groups or is from release 0.1.0.
    probabilities : ndarray of float32, shape (height / step, width / step, n_classes), or None
        The probability of each class, or NaN outside the mask. None for regression.
    values : ndarray of float32, shape (height / step, width / step), or None
        The predicted value, or NaN outside the mask. None for classification.
    step : int
        The side, in image pixels, of one element of `probabilities` or `values`. It is 1 unless
        that array would exceed 2**25 numbers; then each element is the central pixel of its block.
    georeference : dict
        The GeoTIFF tags of the image's file, by tag code. Empty for other files.

    Examples
    --------
    >>> class_map = texent.predict_map("ground.texent", "mosaic.png")  # doctest: +SKIP
    >>> dict(zip(class_map.classes, class_map.areas().tolist()))  # doctest: +SKIP
    {'brick': 65536, 'grass': 65536, 'gravel': 65536}
    """

    name: str
    image: Array
    classes: list[str]
    labels: Array
    unknown: Array | None = None
    probabilities: Array | None = None
    values: Array | None = None
    step: int = 1
    georeference: Georeference

    def areas(self, where: Array | None = None) -> Array:
        """Count the pixels of each class.

        Parameters
        ----------
        where : ndarray of bool, shape (height, width), optional
            The pixels to count, such as `unknown` or ``~unknown``. By default, all are counted.

        Returns
        -------
        ndarray of int, shape (n_classes,)
            The counts, in the order of `classes`.
        """
        counts = np.zeros(len(self.classes) + 1, np.int64)
        for index, row in enumerate(self.labels):  # bincount copies its input to 64 bits.
            labels = row if where is None else row[where[index]]
            counts += np.bincount(labels + 1, minlength=len(counts))
        return counts[1:]

    def __repr__(self) -> str:
        height, width = self.labels.shape
        content = f"{len(self.classes)} classes" if self.classes else "values"
        return f"<ClassMap of {self.name}: {width}×{height}, {content}>"
