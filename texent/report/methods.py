"""A methods paragraph with references, generated from what a run computed."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from texent._utils.errors import format_count, format_truncated_list
from texent._utils.settings import Settings
from texent._utils.text import escape_markdown
from texent.descriptors.base import list_members
from texent.descriptors.default import Default
from texent.descriptors.external import FunctionDescriptor, Pixels, get_object_name
from texent.descriptors.registry import DESCRIPTORS
from texent.experiments.results import Record, Results
from texent.experiments.trials import TrialResult
from texent.extraction.augmentation import list_augmented_members
from texent.learning.discriminants import KernelRidge
from texent.learning.external import EstimatorClassifier, EstimatorTransform
from texent.learning.registry import CLASSIFIERS, TRANSFORMS
from texent.report import references
from texent.report.references import Reference
from texent.report.tables import join_phrases

_MAX_PROTOCOL_COUNT = 8
_MAX_LISTED_COUNT = 8
_LEAVE_OUT_SPLITS = "leave-one-out", "leave-one-group-out"
_JETS = "the means and log-covariances of Gaussian-derivative invariants in three octaves"

# A built-in method that is absent here is described by its name.
_DESCRIPTIONS: dict[str, tuple[str, *tuple[Reference, ...]]] = {
    "default": (f"texent's default descriptor, {_JETS}",),
    "jets": (_JETS,),
    "precomputed": ("features precomputed by the user",),
    "pretrained": ("the pooled features of a pretrained network",),
    "bgs": ("the Boltzmann-Gibbs-Shannon entropy of the histogram",),
    "multiq": ("the multi-q Tsallis entropy of the histogram", references.FABBRI),
    "vbfd": ("volumetric Bouligand-Minkowski fractal descriptors", references.FLORINDO),
    "fractal-dimension": ("the volumetric Bouligand-Minkowski dimension", references.FLORINDO),
    "multiscale-dimension": ("the multiscale fractal dimension", references.FLORINDO),
    "fourier": ("the Fourier derivative of the dilation curve", references.FLORINDO),
    "first-order": ("moments and percentiles of the histogram",),
    "lbp": ("uniform local binary patterns", references.OJALA),
    "glcm": ("grey-level co-occurrence statistics", references.HARALICK),
    "gabor": ("Gabor filter statistics", references.MANJUNATH),
    "fda": ("projection on a B-spline basis", references.FLORINDO),
    "invariance": ("selection among the features that depend on direction or lighting",),
    "pca": ("principal component analysis",),
    "select": ("selection by the gain of each prefix of the features", references.FABBRI),
    "kernel-ridge": ("kernel ridge regression in a whitened metric",),
    "naive-bayes": ("Gaussian naive Bayes",),
    "knn": ("k-nearest neighbours",),
    "lda": ("linear discriminant analysis",),
    "shrinkage-lda": ("linear discriminant analysis with a shrunk covariance",),
    "svm": ("a Gaussian-kernel support vector machine", references.CORTES, references.PEDREGOSA),
    "logistic": ("multinomial logistic regression", references.PEDREGOSA),
    "random-forest": ("a random forest", references.BREIMAN, references.PEDREGOSA),
}


class MethodsSection(NamedTuple):
    """A paragraph of plain text, and the works that it cites."""

    text: str
    references: list[Reference]

    def to_markdown(self) -> str:
        """Return the content of `methods.md`."""
        entries = "".join(f"- {escape_markdown(item.to_text())}\n" for item in self.references)
        text = f"# Methods\n\n{escape_markdown(self.text)}\n"
        return f"{text}\n## References\n\n{entries}" if entries else text

    def to_bibtex(self) -> str:
        """Return the content of `references.bib`."""
        return "\n".join(reference.to_bibtex() for reference in self.references)


def _get_class_name(method: Settings) -> str:
    return str(getattr(method, "name", type(method).__name__))


def _get_changed_parameters(estimator: Any) -> dict[str, Any]:
    """Return the parameters of a scikit-learn estimator that differ from their defaults."""
    if not hasattr(estimator, "get_params"):
        return {}
    defaults = inspect.signature(type(estimator)).parameters
    return {
        key: str(value)
        for key, value in estimator.get_params(deep=False).items()
        if isinstance(value, str | int | float) and key in defaults
        if str(value) != str(defaults[key].default)
    }


def _list_parameters(method: Settings) -> Iterator[tuple[str, str]]:
    """Yield the parameters that are text, numbers or Booleans."""
    parameters = method.get_config_parameters()
    if isinstance(method, EstimatorClassifier | EstimatorTransform):
        parameters = _get_changed_parameters(method.estimator) | parameters
    for key, value in parameters.items():
        if key in ("path", "model"):  # A directory would reveal where the user keeps files.
            yield key, str(value).replace("\\", "/").rpartition("/")[2]
        elif isinstance(value, bool):
            yield key, str(value).lower()
        elif isinstance(value, str | int | float):
            yield key, str(value)


def _identify_method(method: Any) -> tuple[str, *tuple[Reference, ...]]:
    """Return a noun phrase for a descriptor, transform or classifier, and the works to cite."""
    name = _get_class_name(method)
    if isinstance(method, Pixels):
        return ("the pixel values",)
    if any(type(method) in r.builtins.values() for r in (DESCRIPTORS, TRANSFORMS, CLASSIFIERS)):
        description = _DESCRIPTIONS.get(name, (f"texent's {name} descriptor",))
        if name == "pretrained" and "dinov2" in method.model.lower():
            return description[0], references.OQUAB
        return description
    if isinstance(method, FunctionDescriptor):
        return (f"the user-supplied function {get_object_name(method.function)}",)
    if isinstance(method, EstimatorClassifier | EstimatorTransform):
        return (f"the user-supplied estimator {get_object_name(method.estimator)}",)
    return (f"the user-supplied method {name}",)


def _is_saved_model(result: TrialResult) -> bool:
    return not len(result.prepared.folds[0][0])


class _Writer:
    """Builds the sentences, and collects the works that they cite."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.cited: set[Reference] = set()

    def cite_works(self, *works: Reference) -> str:
        self.cited.update(works)
        return "; ".join(work.to_citation() for work in works)

    def describe_methods(self, methods: Iterable[Settings]) -> str:
        """List each kind of method once, with all the values that its parameters took."""
        values: dict[tuple[str, *tuple[Reference, ...]], dict[str, dict[str, None]]] = {}
        for method in methods:
            parameters = values.setdefault(_identify_method(method), {})
            for key, value in _list_parameters(method):
                parameters.setdefault(key, {})[value] = None
        phrases = []
        for (phrase, *works), parameters in values.items():
            details = [self.cite_works(*works)] if works else []
            for key, options in parameters.items():
                if list(options) == ["false"] or (key, *options) == ("scale", "1"):
                    continue
                listed = format_truncated_list(options, _MAX_LISTED_COUNT)
                details.append(f"{key} = {listed}" if len(options) == 1 else f"{key} in {listed}")
            phrases.append(f"{phrase} ({'; '.join(details)})" if details else phrase)
        return join_phrases(phrases)

    def describe_data(self, result: TrialResult, protocol: Record) -> Iterator[str]:
        plan, noun = result.data.table.plan, "region" if protocol["regions"] else "image"
        if targets := protocol["targets"]:
            labels = f"with targets from {targets[0]:g} to {targets[1]:g}"
        else:
            labels = f"in {format_count(sum(n > 0 for n in protocol['classes'].values()), 'class')}"
        yield (
            f"The data set {protocol['name']} comprised {format_count(protocol['images'], noun)} "
            f"{labels} (channels: {format_truncated_list(plan.channels)})."
        )
        if protocol["skipped"]:
            yield f"A further {format_count(len(protocol['skipped']), 'file')} could not be used."
        if plan.range:
            yield f"Intensities were mapped to 256 levels with the range setting {plan.range}."
        if plan.crop:
            yield f"Images were cropped to their central {plan.crop}×{plan.crop} pixels."
        if protocol["masks"] and not protocol["regions"]:
            yield f"Masks restricted the measurement of {format_count(protocol['masks'], noun)}."
        if plan.sampling.window or protocol["samples"] > protocol["images"]:
            sampling = plan.sampling
            placement = f"placement = {sampling.placement}"
            if sampling.stride:
                placement += f"; stride = {sampling.stride}"
            if sampling.placement == "random":
                placement += f"; seed = {sampling.seed}"
            size = f" of {protocol['window']} pixels" if protocol["window"] else ""
            yield (
                f"The {noun}s were sampled with {protocol['samples']:,} windows{size} "
                f"({placement})."
            )
            if result.is_scored_per_image:
                yield f"The predictions of each {noun}'s windows were averaged."
            else:
                yield "The main scores count windows."

    def describe_grouping(self, result: TrialResult, protocol: Record) -> Iterator[str]:
        records, causes = result.data.table.records, []
        if any(record.source.group for record in records):
            causes.append("given group IDs")
        if any(record.metadata.subject for record in records):
            causes.append("patient")
        if len({record.source.name for record in records}) < len(records):
            causes.append("file")
        if reasons := dict.fromkeys(link.reason for link in result.data.links):
            causes.append(f"detected relations ({format_truncated_list(reasons)})")
        if protocol["groups"] < protocol["images"]:
            groups = format_count(protocol["groups"], "group")
            yield f"The images formed {groups} by {join_phrases(causes or ['content'])}."

    def describe_split(self, result: TrialResult) -> str:
        validation, folds = result.prepared.learner.validation, result.prepared.folds
        train, test = folds[0]
        if _is_saved_model(result):
            return (
                "A saved model was tested, without refitting, on "
                f"{format_count(result.scores['n'], 'sample')}."
            )
        if validation.split == "given":
            return (
                f"Its given split was used, with {len(train):,} training and {len(test):,} test "
                "samples that share no group."
            )
        if validation.split == "spatial":
            return (
                f"Performance was estimated on {len(folds)} spatial folds, which test new regions "
                "of the training images and share no pixel with their training windows."
            )
        if validation.split in _LEAVE_OUT_SPLITS:
            return f"Performance was estimated by leaving out each of {len(folds):,} groups."
        repeats = f", repeated {validation.repeats} times" if validation.repeats > 1 else ""
        units = "with related images, and the windows of an image, in one fold"
        if validation.split == "windows":
            units = "over samples, so that one image or group can be in training and test folds"
        return (
            f"Performance was estimated by stratified {len(folds) // validation.repeats}-fold "
            f"cross-validation (seed {validation.seed}{repeats}), {units}."
        )

    def describe_protocols(self) -> Iterator[str]:
        results = self.results
        by_index = {
            row["protocol"]: r for row, r in zip(results.rows, results.trial_results, strict=True)
        }
        for index, result in list(by_index.items())[:_MAX_PROTOCOL_COUNT]:
            protocol = results.document["protocols"][index]
            yield from self.describe_data(result, protocol)
            yield from self.describe_grouping(result, protocol)
            yield self.describe_split(result)
        if len(by_index) > _MAX_PROTOCOL_COUNT:
            omitted = format_count(len(by_index) - _MAX_PROTOCOL_COUNT, "further protocol")
            yield f"The file results.json describes {omitted}."

    def describe_pipelines(self) -> Iterator[str]:
        results = self.results.trial_results
        trials = [result.trial for result in results]
        candidates = [candidate for trial in trials for candidate in trial.method.candidates]
        members = [member for c in candidates for member in list_members(c.descriptor)]
        yield f"Texture was described by {self.describe_methods(members)}."
        if any(isinstance(member, Default) for member in members):
            yield (
                "Whether to keep the default descriptor's direction-dependent and "
                "lighting-dependent features was decided from the training data."
            )
        if any(
            list_augmented_members(candidate.descriptor)
            and isinstance(trial.classifier, KernelRidge)
            for trial in trials
            for candidate in trial.method.candidates
        ):
            yield "Perturbed copies of training samples informed the metric, and were never tested."
        if concatenations := dict.fromkeys(
            " + ".join(map(_get_class_name, parts))
            for candidate in candidates
            if len(parts := list_members(candidate.descriptor)) > 1
        ):
            yield f"Features were concatenated as {format_truncated_list(concatenations)}."
        if transforms := [transform for c in candidates for transform in c.transforms]:
            subject = "Features" if all(c.transforms for c in candidates) else "Some feature sets"
            yield f"{subject} were transformed by {self.describe_methods(transforms)}."
        yield f"Predictions were made by {self.describe_methods(t.classifier for t in trials)}."
        if any(len(trial.method.candidates) > 1 for trial in trials):
            yield "For methods with several candidate settings, the best was chosen."
        if any(trial.protocol.validation.tuning == "test-folds" for trial in trials):
            yield "Choices and feature selection used the test folds, which biases scores upwards."
        elif not _is_saved_model(results[0]):
            yield "All scaling, selection and tuning used only the training data of each fold."
        if any("leak_free" in row for row in self.results.rows):
            yield "Leak-free scores use disjoint windows, and choices made without the test fold."

    def describe_statistics(self) -> Iterator[str]:
        rows, results = self.results.rows, self.results.trial_results
        if classified := [result for result in results if "accuracy" in result.scores]:
            wilson, adjustment = self.cite_works(references.WILSON), ""
            if not all(result.splits_images for result in classified):
                korn = self.cite_works(references.KORN)
                adjustment = f", adjusted for the design effect of groups ({korn})"
            yield f"Accuracy is reported with a 95% Wilson score interval ({wilson}){adjustment}."
        if any("r2" in row for row in rows):
            yield (
                "R², the mean absolute error and the root mean squared error of the pooled "
                "predictions are reported with 95% intervals from a leave-one-group-out jackknife."
            )
        if any(result.splits_images for result in results):
            yield "Where a split divides images, the intervals treat windows as independent."
        if any(len(result.prepared.folds) > 1 for result in results):
            yield (
                "Because cross-validated errors are correlated "
                f"({self.cite_works(references.BATES)}), their variance was inflated by a factor "
                "calibrated in simulations."
            )
        tests = [
            f"corrected paired t-tests over folds ({self.cite_works(references.NADEAU)})"
            if len(result.prepared.folds) > 1
            else "exact sign tests over test groups"
            for row, result in zip(rows, results, strict=True)
            if "rank" in row
        ]
        if tests:
            yield (
                f"Methods were compared on the same folds by {join_phrases(tests)}, with Holm's "
                f"correction over all pairs ({self.cite_works(references.HOLM)})."
            )

    def describe_analyses(self) -> Iterator[str]:
        rows = self.results.rows
        if perturbations := next((row["robustness"] for row in rows if "robustness" in row), None):
            names = join_phrases(perturbations)
            yield f"Robustness was measured on perturbed copies of the test samples ({names})."
        if any("learning_curve" in row for row in rows):
            yield (
                "A learning curve was computed by refitting on nested, stratified subsets of each "
                "fold's training data."
            )
        if any(row.get("importance") for row in rows):
            yield (
                "The importance of each group of features is the loss of held-out score when its "
                f"values are permuted between samples ({self.cite_works(references.BREIMAN)})."
            )
        versions = dict(self.results.provenance["versions"])
        version = versions.pop("texent")
        libraries = ", ".join(f"{name} {number}" for name, number in versions.items())
        yield f"The analysis used texent {version} ({libraries})."


def build_methods_section(results: Results) -> MethodsSection:
    """Describe the data, methods and statistics of `results`."""
    writer = _Writer(results)
    sentences = [
        *writer.describe_protocols(),
        *writer.describe_pipelines(),
        *writer.describe_statistics(),
        *writer.describe_analyses(),
    ]
    return MethodsSection(" ".join(sentences), sorted(writer.cited))
