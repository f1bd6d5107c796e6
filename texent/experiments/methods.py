"""Constructs descriptors and classifiers from config entries and from Python objects."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from numbers import Number
from typing import Any

from texent._utils import limits
from texent._utils.errors import TexentError, prefix_errors
from texent._utils.registry import Registry
from texent._utils.settings import match_keys, match_name
from texent.descriptors.base import Concat, Descriptor
from texent.descriptors.external import FunctionDescriptor, Pixels, get_object_name
from texent.descriptors.registry import DESCRIPTORS, create_descriptor
from texent.experiments.sweeps import expand_sweep, wrap_in_list
from texent.learning.base import Classifier, Transform
from texent.learning.candidates import Candidate
from texent.learning.external import EstimatorClassifier, wrap_transformer
from texent.learning.registry import CLASSIFIERS, DEFAULT_CLASSIFIER, TRANSFORMS, create_classifier

type LabelledClassifier = tuple[str, Classifier]
type _Parameters = list[tuple[str, str]]  # (key, value) pairs; a name has an empty value

_METHOD_KEYS = "label", "transform", "choose"


@dataclass(frozen=True)
class Method:
    """The labelled descriptor candidates of one row. Each fold selects the best."""

    label: str
    candidates: tuple[Candidate, ...]


def parse_entry(value: Any) -> Any:
    """Return the config entry that text such as `vbfd: {radius: 5}` spells, or `value` itself."""
    if not isinstance(value, str) or ":" not in value:
        return value
    from texent.experiments.yaml_io import read_yaml

    with prefix_errors(value):
        return read_yaml(value)


def is_config_entry(entry: object) -> bool:
    """Return whether `entry` is config data, as opposed to a Python object."""
    return isinstance(entry, str | int | float | Mapping | list | tuple)


def _split_entry(entry: object, registry: Registry[Any], *keywords: str) -> tuple[str, Any]:
    """Return the name and the parameters of `name` or `name: parameters`."""
    pairs = entry if isinstance(entry, Mapping) else {str(entry): None}
    if misplaced := [key for key in _METHOD_KEYS if key in pairs]:
        raise TexentError(f"'{misplaced[0]}' is valid only in a top-level entry of `descriptor`.")
    if len(pairs) != 1:
        raise TexentError(f"expected one {registry.kind}, as NAME or NAME: {{PARAMETERS}}.")
    [(name, parameters)] = pairs.items()
    return registry.resolve_name(name, keywords), parameters


def _check_instance(value: object) -> None:
    if inspect.isclass(value):
        raise TexentError(f"pass an instance, such as {value.__name__}(), not the class.")


def _list_steps(pipeline: Any) -> list[tuple[int, Any]]:
    """Return the index and the estimator of each step that is not disabled."""
    steps = enumerate(step for _, step in pipeline.steps)
    return [(index, step) for index, step in steps if not isinstance(step, str | None)]


def _convert_pipeline(pipeline: Any) -> Candidate:
    """Convert a pipeline. A leading texent transformer becomes its cacheable descriptor."""
    steps = _list_steps(pipeline)
    if not hasattr(pipeline, "transform"):
        raise TexentError(
            "the last step of the pipeline has no transform method. Pass pipeline[:-1] as "
            "`descriptor`, and pipeline[-1] as `classifier`."
        )
    if not steps or isinstance((first := _convert_object(steps[0][1])).descriptor, Pixels):
        return Candidate(Pixels(), (wrap_transformer(pipeline),))
    if len(steps) == 1:
        return first
    index, second = steps[1]
    remainder = second if len(steps) == 2 else pipeline[index:]
    return replace(first, transforms=(*first.transforms, wrap_transformer(remainder)))


def _convert_object(value: Any) -> Candidate:
    """Convert a descriptor, a function or a scikit-learn transformer."""
    _check_instance(value)
    if isinstance(value, Descriptor):
        if not hasattr(value, "name"):
            raise TexentError(f"{type(value).__name__} must set the class attribute name.")
        return Candidate(value)
    if hasattr(value, "_to_descriptor") and (descriptor := value._to_descriptor()):
        return Candidate(descriptor)
    if hasattr(value, "steps"):
        return _convert_pipeline(value)
    if hasattr(value, "fit") and hasattr(value, "transform"):
        return Candidate(Pixels(), (wrap_transformer(value),))
    if callable(value):
        return Candidate(FunctionDescriptor.from_function(value))
    raise TexentError(
        "expected a name, a function, a transformer or a BaseDescriptor, not "
        f"{type(value).__name__}."
    )


def parse_descriptor(entry: object) -> Descriptor:
    """Construct one descriptor, without sweeps or transforms."""
    if not is_config_entry(entry):
        candidate = _convert_object(entry)
        if candidate.transforms:
            raise TexentError(f"the transformer {get_object_name(entry)} cannot be concatenated.")
        return candidate.descriptor
    if isinstance(entry, Mapping) and list(entry.values()) == [None]:
        [entry] = entry
    if isinstance(entry, str) and "+" in entry:
        entry = {"concat": entry.split("+")}
    elif isinstance(entry, Mapping) and any("+" in str(key) for key in entry):
        raise TexentError(
            "descriptors joined by + take no parameters. List them, as in "
            "concat: [multiq, {vbfd: {radius: 5}}]."
        )
    name, parameters = _split_entry(entry, DESCRIPTORS, "concat")
    if name == "concat":
        return Concat(members=tuple(map(parse_descriptor, wrap_in_list(parameters))))
    with prefix_errors(name):
        return create_descriptor(name, parameters)


def parse_classifier(entry: Any) -> Classifier:
    """Construct one classifier from a config entry or an object with `fit` and `predict`."""
    if is_config_entry(entry):
        name, parameters = _split_entry(entry, CLASSIFIERS)
        with prefix_errors(name):
            return create_classifier(name, parameters)
    _check_instance(entry)
    if hasattr(entry, "_to_classifier"):
        entry = entry._to_classifier()
    if isinstance(entry, Classifier):
        return entry
    if hasattr(entry, "fit") and hasattr(entry, "predict"):
        return EstimatorClassifier(estimator=entry)
    raise TexentError(
        f"expected a name or an object with fit and predict, not {type(entry).__name__}."
    )


def _parse_transforms(entry: Any) -> tuple[Transform, ...]:
    if entry is None or str(entry).lower() == "none":
        return ()
    transforms = []
    for item in [dict([pair]) for pair in entry.items()] if isinstance(entry, Mapping) else [entry]:
        name, parameters = _split_entry(item, TRANSFORMS)
        with prefix_errors(name):
            transforms.append(TRANSFORMS.load(name).from_mapping(parameters))
    return tuple(transforms)


def _list_plain_parameters(parameters: Mapping[str, Any]) -> _Parameters:
    """Return the parameters that have a short, reproducible text, unlike arrays and objects."""
    return [
        (key, str(value))
        for key, value in parameters.items()
        if all(isinstance(item, str | Number) for item in wrap_in_list(value))
    ]


def _get_object_label(value: Any) -> str:
    """Return a descriptor's name with its non-default parameters, or the object's own name."""
    _check_instance(value)
    if hasattr(value, "_to_descriptor"):
        value = value._to_descriptor() or value
    if hasattr(value, "_to_classifier"):
        value = value._to_classifier()
    if isinstance(value, Concat):
        return "+".join(map(_get_object_label, value.members))
    if isinstance(value, FunctionDescriptor):
        return get_object_name(value.function)
    if isinstance(value, Descriptor | Classifier):
        fields = type(value).model_fields
        parameters = _list_plain_parameters(value.get_parameters())
        changed = [(key, text) for key, text in parameters if text != str(fields[key].default)]
        return _format_parameters([(value.name, ""), *changed])
    if hasattr(value, "steps"):
        return " ".join(_get_object_label(step) for _, step in _list_steps(value))
    return get_object_name(value)


def _list_object_parameters(value: Any) -> _Parameters:
    """Return the parameters of a scikit-learn estimator or of a `functools.partial`."""
    if hasattr(value, "get_params"):
        return _list_plain_parameters(value.get_params())
    return _list_plain_parameters(getattr(value, "keywords", {}))


def _make_labels_unique(entries: Sequence[tuple[str, _Parameters]]) -> list[str]:
    """Extend equal labels with the parameters in which they differ, or else with a number."""
    shared: dict[str, set[tuple[str, str]]] = {}
    for label, pairs in entries:
        shared[label] = shared.get(label, set(pairs)) & set(pairs)
    labels = [
        _format_parameters([(label, ""), *(pair for pair in pairs if pair not in shared[label])])
        for label, pairs in entries
    ]
    totals, numbers = Counter(labels), defaultdict[str, Iterator[int]](lambda: count(1))
    return [f"{label} #{next(numbers[label])}" if totals[label] > 1 else label for label in labels]


def _list_parameters(entry: Any) -> _Parameters:
    """Return the names and parameters of an entry in reading order."""
    if isinstance(entry, list):
        return [pair for member in entry for pair in [("+", ""), *_list_parameters(member)]][1:]
    if entry is None or entry == "none":
        return []
    if not isinstance(entry, Mapping):
        return [(str(entry).lower() if is_config_entry(entry) else _get_object_label(entry), "")]
    pairs: _Parameters = []
    for key, value in entry.items():
        if key in ("transform", "concat"):
            pairs += _list_parameters(value)
        elif isinstance(value, Mapping | None):
            pairs += [(key, ""), *_list_parameters(value)]
        else:  # The label must not depend on where a file is.
            text = str(value).lower()
            pairs.append((key, text.rpartition("/")[2] if key in ("path", "model") else text))
    return pairs


def _format_parameters(pairs: _Parameters) -> str:
    return " ".join(f"{key}={value}" if value else key for key, value in pairs)


def _parse_method_entry(entry: Any, label: str) -> list[Method]:
    """Expand one entry of `descriptor` into a method per combination, or one that chooses."""
    if not is_config_entry(entry):
        candidate = _convert_object(entry)
        return [Method(label or _get_object_label(entry), (candidate,))]
    options: dict[str, Any] = {}
    if isinstance(entry, Mapping):
        options = {key: entry[key] for key in _METHOD_KEYS if entry.get(key) is not None}
        entry = {key: value for key, value in entry.items() if key not in _METHOD_KEYS}
        if len(entry) > 1:  # Report a misspelled key as such.
            match_keys(entry, [*DESCRIPTORS.list_names(), "concat", *_METHOD_KEYS])
    label = label or str(options.get("label", ""))
    variants = expand_sweep({"descriptor": entry, "transform": options.get("transform")})
    parameters = [
        _list_parameters(variant["descriptor"]) + _list_parameters(variant["transform"])
        for variant in variants
    ]
    shared = [pair for pair in parameters[0] if all(pair in other for other in parameters)]
    candidates = [
        Candidate(
            parse_descriptor(variant["descriptor"]),
            _parse_transforms(variant["transform"]),
            tuple(pair for pair in pairs if pair not in shared),
        )
        for variant, pairs in zip(variants, parameters, strict=True)
    ]
    if "choose" in options:
        match_name("choose", options["choose"], ["best"])
        return [Method(label or f"best {_format_parameters(shared)}", tuple(candidates))]
    return [
        Method(
            _format_parameters([(label, ""), *candidate.varied] if label else pairs),
            (replace(candidate, varied=()),),
        )
        for candidate, pairs in zip(candidates, parameters, strict=True)
    ]


def _split_label(entry: Any) -> tuple[str, Any]:
    """Return the label and the entry of a `(label, entry)` tuple, or no label."""
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str):
        return entry[0], parse_entry(entry[1])
    return "", entry


def parse_methods(entries: Any) -> list[Method]:
    """Return the methods of a config's `descriptor` key, or of the argument of that name."""
    methods: list[Method] = []
    labels = []
    with prefix_errors("descriptor"):
        for label, entry in map(_split_label, wrap_in_list(entries) or ["default"]):
            parsed = _parse_method_entry(entry, label)
            methods += parsed
            labels += [(method.label, _list_object_parameters(entry)) for method in parsed]
            size = sum(len(method.candidates) for method in methods)
            limits.check_range("the size of the sweep", size, 1, limits.MAX_SWEEP_SIZE)
    return [
        replace(method, label=label)
        for method, label in zip(methods, _make_labels_unique(labels), strict=True)
    ]


def parse_classifiers(entries: Any) -> list[LabelledClassifier]:
    """Return the classifiers of a config's `classifier` key, or of the argument of that name."""
    classifiers, labels = [], []
    with prefix_errors("classifier"):
        for label, entry in map(_split_label, wrap_in_list(entries) or [DEFAULT_CLASSIFIER]):
            for variant in expand_sweep(entry):
                classifier, parameters = parse_classifier(variant), _list_parameters(variant)
                if type(classifier) in CLASSIFIERS.builtins.values() and is_config_entry(variant):
                    parameters[0] = classifier.name, ""
                classifiers.append(classifier)
                details = parameters + _list_object_parameters(variant)
                labels.append((label or _format_parameters(parameters), details))
    return list(zip(_make_labels_unique(labels), classifiers, strict=True))
