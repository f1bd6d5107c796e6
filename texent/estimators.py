"""texent's descriptors, transform, classifiers and splitters as scikit-learn classes."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, override

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.runtime import Runtime
from texent.datasets.index import DatasetIndex, create_array_source
from texent.descriptors.base import Axis, Descriptor, list_members
from texent.descriptors.default import Default
from texent.experiments.methods import parse_classifier, parse_descriptor, parse_entry
from texent.extraction.pipeline import extract_features, scan_metadata
from texent.extraction.plan import ExtractionOptions, resolve_plan
from texent.images.image import is_single_image
from texent.images.windows import Sampling
from texent.learning import transforms
from texent.learning.base import Classifier, TransformContext, compute_softmax
from texent.learning.feature_set import build_index_axis
from texent.learning.invariance import Invariance
from texent.learning.samples import Samples
from texent.learning.splitters import Fold, Validation


def _index_arrays(images: Sequence[Any], high_bit_depth: bool) -> DatasetIndex:
    if is_single_image(images) or isinstance(images, Iterator) or not len(images):
        raise TexentError("`X` must be a non-empty list of images.")
    sources = [create_array_source(i, image, high_bit_depth) for i, image in enumerate(images)]
    return DatasetIndex("images", sources)


class Describe(TransformerMixin, BaseEstimator):
    """Transform a list of images of any sizes to the features of any descriptor.

    Each image is measured whole, without the cache.

    Parameters
    ----------
    descriptor : str, dict, callable or BaseDescriptor, default "default"
        A name or entry as in a config, or an object.
    window : int, optional
        Measure only the central square of this side. Set it if image sizes differ by class.
    range : str, optional
        The intensity range of high-bit-depth images. By default, `fit` infers it.
    """

    def __init__(
        self, descriptor: Any = "default", window: int | None = None, range: str | None = None
    ) -> None:
        self.descriptor, self.window, self.range = descriptor, window, range

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.allow_nan = True  # NaN pixels are outside the mask.
        tags.transformer_tags.preserves_dtype = []
        tags.no_validation = True
        return tags

    def _build_descriptor(self) -> Descriptor:
        return parse_descriptor(parse_entry(self.descriptor))

    def _to_descriptor(self) -> Descriptor | None:
        """Return the descriptor that `evaluate` can use in place of this transformer, if any."""
        return None if self.window or self.range else self._build_descriptor()

    def fit(self, X: Sequence[Any], y: Any = None) -> Self:
        """Infer the images' channels and intensity range.

        Parameters
        ----------
        X : sequence of array_like
            The images.
        y : array_like of shape (n_images,), optional
            Class labels. With them, `default` drops its columns for direction and lighting unless
            they separate the classes, as it does in `evaluate`. Without them it keeps all.

        Returns
        -------
        self
        """
        self.descriptor_ = self._build_descriptor()
        sampling = Sampling(whole=True)
        if self.window:
            sampling = Sampling(window=self.window, placement="centre")
        index = _index_arrays(X, False)
        # Among high-bit-depth images, a dark one must not be taken for 8-bit.
        if self.range or any(s.image and s.image.data.dtype != np.uint8 for s in index.sources):
            index = _index_arrays(X, True)
        plan, _ = resolve_plan(scan_metadata(index), ExtractionOptions(sampling, range=self.range))
        self.plan_ = replace(plan, span=None) if self.range else plan
        self.columns_: slice | Array = slice(None)
        has_default = any(isinstance(member, Default) for member in list_members(self.descriptor_))
        if has_default and y is not None and type_of_target(y) in ("binary", "multiclass"):
            samples, names = _build_samples(y, None), self.get_feature_names_out().tolist()
            context = TransformContext([], samples.y, names=names, groups=samples.groups)
            self.columns_ = Invariance().fit(self.transform(X), context)["kept"]
        return self

    def transform(self, X: Sequence[Any]) -> Array:
        """Compute the features.

        Parameters
        ----------
        X : sequence of array_like
            The images.

        Returns
        -------
        ndarray of shape (n_images, n_features)
        """
        check_is_fitted(self)
        index = _index_arrays(X, self.plan_.range is not None)
        options, runtime = ExtractionOptions(), Runtime(cache=False)
        table = extract_features(index, [self.descriptor_], options, runtime, self.plan_)
        for note in table.notes:
            warnings.warn(note, stacklevel=2)
        return table.get_matrix(self.descriptor_)[:, self.columns_]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the name of each feature.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        names = []
        for member in list_members(self.descriptor_):
            for part in member.expand_parts(self.plan_.channels):
                if not part.get_feature_names():
                    raise TexentError(f"{part.prefix} does not name its features.")
                names += member.get_column_names(part, 0)
        return np.array(names, object)[self.columns_]


class MultiQ(Describe):
    """Transform a list of images to the Tsallis entropies of their histograms.

    Parameters
    ----------
    q : float, sequence of float or str, default "0.1:0.1:2"
        The entropic indices. A string is a grid of the form ``start:step:stop``.
    channels : str, optional
        The channels to measure, by default grey.
    window : int, optional
        Measure only the central square of this side.
    range : str, optional
        The intensity range of high-bit-depth images. By default, `fit` infers it.

    References
    ----------
    R. Fabbri, W. N. Gonçalves, F. J. P. Lopes and O. M. Bruno, "Multi-q Analysis of Image
    Patterns", 2011.
    """

    def __init__(
        self,
        q: Any = "0.1:0.1:2",
        channels: str | None = None,
        window: int | None = None,
        range: str | None = None,
    ) -> None:
        self.q, self.channels, self.window, self.range = q, channels, window, range

    @override
    def _build_descriptor(self) -> Descriptor:
        q = ",".join(map(str, np.ravel(self.q)))
        return parse_descriptor({"multiq": {"q": q, "channels": self.channels}})


class VBFD(Describe):
    """Transform a list of images to ln V(r), the volumetric Bouligand-Minkowski descriptors.

    Parameters
    ----------
    radius : int, default 10
        The largest dilation radius.
    channels : str, optional
        The channels to measure, by default grey.
    window : int, optional
        Measure only the central square of this side.
    range : str, optional
        The intensity range of high-bit-depth images. By default, `fit` infers it.

    References
    ----------
    J. B. Florindo, M. de Castro and O. M. Bruno, "Enhancing Volumetric Bouligand-Minkowski
    Fractal Descriptors by using Functional Data Analysis", arXiv:1201.3116, 2012.
    """

    def __init__(
        self,
        radius: int = 10,
        channels: str | None = None,
        window: int | None = None,
        range: str | None = None,
    ) -> None:
        self.radius, self.channels, self.window, self.range = radius, channels, window, range

    @override
    def _build_descriptor(self) -> Descriptor:
        return parse_descriptor({"vbfd": {"radius": self.radius, "channels": self.channels}})


class FDA(TransformerMixin, BaseEstimator):
    """Transform curves to their coefficients in a B-spline basis.

    Parameters
    ----------
    size : int, default 20
        The number of basis functions.
    order : int, default 4
        The splines' degree plus one.
    coefficients : {"alpha", "beta", "beta-printed"}, default "alpha"
        The least-squares coefficients, or those whose Euclidean distance is the L² distance.
    points : array_like, optional
        The abscissa of the curves, by default their index.
    """

    def __init__(
        self, size: int = 20, order: int = 4, coefficients: str = "alpha", points: Any = None
    ) -> None:
        self.size, self.order, self.coefficients, self.points = size, order, coefficients, points

    def fit(self, X: Any, y: Any = None) -> Self:
        """Construct the basis.

        Parameters
        ----------
        X : array_like of shape (n_curves, n_points)
            The curves.
        y : ignored

        Returns
        -------
        self
        """
        x = validate_data(self, X, ensure_min_features=2)
        parameters = {"size": self.size, "order": self.order, "coefficients": self.coefficients}
        self.transform_ = transforms.FDA.from_mapping(parameters | {"abscissa": "value"})
        points = (
            build_index_axis(x.shape[1]).values if self.points is None else np.asarray(self.points)
        )
        if len(points) != x.shape[1]:
            raise TexentError(f"`points` has {len(points)} values, but curves have {x.shape[1]}.")
        self.state_ = self.transform_.fit(x, TransformContext([Axis("", points - points[0], "")]))
        return self

    def transform(self, X: Any) -> Array:
        """Compute the coefficients.

        Parameters
        ----------
        X : array_like of shape (n_curves, n_points)
            The curves.

        Returns
        -------
        ndarray of shape (n_curves, size)
        """
        check_is_fitted(self)
        return self.transform_.apply(self.state_, validate_data(self, X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the name of each coefficient.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        return np.array(self.transform_.get_column_names(self.state_, ["fda"]), object)


def _build_samples(y: Any, groups: Any, corners: Any = None, window: int = 1) -> Samples:
    if y is None:
        raise TexentError("stratified folds require the labels `y`.")
    check_consistent_length(y, groups, corners)
    classes, labels = np.unique(y, return_inverse=True)
    units = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    corners = np.zeros((len(labels), 2), int) if corners is None else np.asarray(corners)
    return Samples(labels, units, units, corners, (window, window), list(map(str, classes)))


class Classify(ClassifierMixin, BaseEstimator):
    """Any of texent's classifiers.

    Parameters
    ----------
    classifier : str or dict, default "kernel-ridge"
        A name or entry as in a config, such as ``"knn: {k: 3}"``.
    """

    def __init__(self, classifier: Any = "kernel-ridge") -> None:
        self.classifier = classifier

    def _to_classifier(self) -> Classifier:
        return parse_classifier(parse_entry(self.classifier))

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the classifier, tuning it on inner folds.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            The features.
        y : array_like of shape (n_samples,)
            The labels.
        groups : array_like of shape (n_samples,), optional
            Samples of one group share an inner fold.

        Returns
        -------
        self
        """
        x, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, samples = np.unique(y), _build_samples(y, groups)
        self.classifier_ = self._to_classifier()
        self.state_ = self.classifier_.fit(
            x, samples.y, lambda: Validation().generate_inner_splits(samples)
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """Compute the probability of each class.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=float)
        return compute_softmax(self.classifier_.build_scorer(self.state_)(x))

    def predict(self, X: Any) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[indices])


class GroupedFolds(BaseCrossValidator):
    """Stratified folds that keep each group whole.

    Parameters
    ----------
    folds : int, default 10
        The number of folds. There are fewer if a class has fewer groups.
    repeats : int, default 1
        The number of repetitions with other shuffles.
    seed : int, default 0
        The seed of the shuffles.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012 (scikit-learn's convention)

    def __init__(self, folds: int = 10, repeats: int = 1, seed: int = 0) -> None:
        self.folds, self.repeats, self.seed = folds, repeats, seed

    def _generate_splits(self, y: Any, groups: Any) -> Sequence[Fold]:
        validation = Validation(
            split="grouped", folds=self.folds, repeats=self.repeats, seed=self.seed
        )
        return validation.generate_splits(_build_samples(y, groups))

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Fold]:
        """Generate the training and test indices of each fold.

        Parameters
        ----------
        X : ignored
        y : array_like of shape (n_samples,)
            The labels.
        groups : array_like of shape (n_samples,), optional
            The group of each sample. By default, each sample is its own group.

        Returns
        -------
        iterator of (ndarray, ndarray)
        """
        return iter(self._generate_splits(y, groups))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits that `split` yields for the same arguments.

        Parameters
        ----------
        X : ignored
        y : array_like of shape (n_samples,)
            The labels. They are required, because the smallest class limits the number of folds.
        groups : array_like of shape (n_samples,), optional
            The group of each sample.

        Returns
        -------
        int
        """
        return len(self._generate_splits(y, groups))


class SpatialFolds(GroupedFolds):
    """Folds of windows in which no test pixel is trained on.

    The `groups` of `split` name each window's image. Without them, each class is one image.

    Parameters
    ----------
    corners : array_like of shape (n_samples, 2)
        The row and column of each window's top left pixel.
    window : int
        The side of the windows.
    folds : int, default 10
        The number of folds. There are fewer if an image has fewer disjoint windows.
    """

    def __init__(self, corners: Any, window: int, folds: int = 10) -> None:
        self.corners, self.window, self.folds = corners, window, folds

    @override
    def _generate_splits(self, y: Any, groups: Any) -> Sequence[Fold]:
        samples = _build_samples(y, y if groups is None else groups, self.corners, self.window)
        return Validation(split="spatial", folds=self.folds).generate_splits(samples)
