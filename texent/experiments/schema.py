"""The JSON Schema of a config, for editors."""

import inspect
from collections.abc import Mapping
from typing import Any

from texent._utils.settings import Settings
from texent.datasets.dataset import Dataset
from texent.descriptors.registry import DESCRIPTORS
from texent.experiments.paper_config import FigureConfig, PublishedResult, Sensitivity
from texent.experiments.parser import BlockOptions
from texent.experiments.shared_options import INVARIANCE_PARAMETERS
from texent.images.windows import Sampling
from texent.learning.registry import CLASSIFIERS, TRANSFORMS
from texent.learning.splitters import Validation

type Schema = dict[str, Any]

_STRING: Schema = {"type": "string"}


def _allow_list(*forms: Schema) -> Schema:
    return {"anyOf": [*forms, {"type": "array", "items": {"anyOf": list(forms)}}]}


def _describe_object(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _describe_settings(settings_class: Any, allow_sweeps: bool = True, **extra: Schema) -> Schema:
    """Return pydantic's schema of the class, with each value optionally a list."""
    if not (inspect.isclass(settings_class) and issubclass(settings_class, Settings)):
        return {"type": "object"}  # A plug-in function or estimator declares no schema.
    properties: Schema = {}
    for name, form in settings_class.model_json_schema()["properties"].items():
        form.pop("title", None)
        annotations = {"default": form.pop("default")} if "default" in form else {}
        forms = [form]
        if settings_class.model_fields[name].annotation in (str, str | None):
            forms.append({"type": "number"})  # As in `q: 0.2`.
        properties[name] = (_allow_list(*forms) if allow_sweeps else {"anyOf": forms}) | annotations
    summary = (inspect.getdoc(settings_class) or "").partition("\n")[0]
    return _describe_object(properties | extra) | {"description": summary}


def _describe_methods(classes: Mapping[str, Any], *keywords: str, **extra: Schema) -> Schema:
    """Return the schema of `name` or `name: parameters`."""
    properties = {
        name: {"anyOf": [_describe_settings(method_class), {"type": "null"}]}
        for name, method_class in classes.items()
    }
    return _allow_list({"enum": [*classes, *keywords]}, _describe_object(properties | extra))


def build_schema() -> Schema:
    """Return the JSON Schema of a config, including the methods of installed plug-ins."""
    descriptors, classifiers = (
        {name: registry.load(name) for name in registry.list_names()}
        for registry in (DESCRIPTORS, CLASSIFIERS)
    )
    definitions = {
        "dataset": _allow_list(_STRING, _describe_settings(Dataset)),
        "sampling": _allow_list(_describe_settings(Sampling)),
        "validation": _allow_list(_describe_settings(Validation)),
        "classifier": _describe_methods(classifiers),
        "descriptor": _describe_methods(
            descriptors,
            concat={"type": "array", "items": {"$ref": "#/$defs/descriptor"}},
            label=_STRING,
            transform=_describe_methods(TRANSFORMS.builtins, "none"),
            choose={"const": "best"},
        ),
    }
    joined_names = {"type": "string", "pattern": r"\+"}
    definitions["descriptor"] = _allow_list(joined_names, *definitions["descriptor"]["anyOf"][:-1])
    references = {key: {"$ref": f"#/$defs/{key}"} for key in definitions}
    figure_keys = {key: value for key, value in references.items() if key != "dataset"}
    figure = _describe_settings(FigureConfig, False, **figure_keys)
    block = {
        **references,
        **_describe_settings(BlockOptions, False)["properties"],
        "invariant": _allow_list({"enum": list(INVARIANCE_PARAMETERS)}),
        "spread": _describe_settings(Sensitivity, False),
        "published": _allow_list(
            {"type": ["number", "string", "null"]}, _describe_settings(PublishedResult, False)
        ),
        "figures": _allow_list(figure["properties"]["kind"], figure),
    }
    top = {
        "title": _STRING,
        "notes": _allow_list(_STRING),
        "experiments": {"type": "array", "items": _describe_object(block)},
    }
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "texent config"}
    return header | _describe_object(top | block) | {"$defs": definitions}
