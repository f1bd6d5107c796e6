"""Finds and reads a config file, and applies overrides to it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from texent._utils import limits
from texent._utils.errors import TexentError, build_unknown_name_error, prefix_errors
from texent._utils.files import PACKAGE_DIRECTORY, StrPath, expand_path
from texent._utils.settings import find_name, match_keys, match_name
from texent.descriptors.registry import DESCRIPTORS
from texent.experiments.config import Experiment
from texent.experiments.parser import (
    METHOD_DEFINING_KEYS,
    TOP_KEYS,
    normalize_dataset_entry,
    parse_config,
    resolve_descriptor_paths,
)
from texent.experiments.sweeps import wrap_in_list
from texent.experiments.yaml_io import read_yaml
from texent.learning.registry import CLASSIFIERS

_METHOD_DEPENDENT_KEYS = "published", "published_for", "figures", "spread", "notes"


def list_bundled_configs() -> dict[str, Path]:
    """Return the bundled configs by name. They are beside the package in a checkout."""
    directory = PACKAGE_DIRECTORY / "configs"
    if not directory.is_dir():
        directory = PACKAGE_DIRECTORY.parent / "configs"
    return {path.stem: path for path in sorted(directory.glob("*.yaml"))}


def _find_config(config: StrPath) -> Path:
    path = expand_path(config)
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise TexentError(f"{config}: no such file.")
    if str(config).lower() not in (bundled := list_bundled_configs()):
        raise build_unknown_name_error("config", str(config), bundled)
    return bundled[str(config).lower()]


def _is_method_name(name: str) -> bool:
    return find_name(name, [*DESCRIPTORS.list_names(), *CLASSIFIERS.list_names()]) is not None


def _has_name(entry: Any, name: str) -> bool:
    return find_name(name, map(str, entry if isinstance(entry, dict) else [entry])) is not None


def _assign_value(node: Any, keys: list[str], value: Any) -> Any:
    """Return `node` with `value` at the path `keys`.

    In a list, a number selects one item and a method's name selects the items of that name. Any
    other key applies to every item.
    """
    if not keys:
        return value
    key, *rest = keys
    if isinstance(node, list) and key.isdecimal():
        limits.check_range("the item number", int(key), 1, len(node))
        position = int(key) - 1
        return [*node[:position], _assign_value(node[position], rest, value), *node[position + 1 :]]
    if isinstance(node, list):
        is_named = [_has_name(item, key) and _is_method_name(key) for item in node]
        return [
            _assign_value(item, keys, value) if is_selected or not any(is_named) else item
            for item, is_selected in zip(node, is_named, strict=True)
        ]
    if not isinstance(node, dict):
        node = {} if node is None else {str(node).lower(): None}
    key = find_name(key, map(str, node)) or key
    return node | {key: _assign_value(node.get(key), rest, value)}


def _apply_override(data: dict[str, Any], override: str, directory: Path) -> None:
    path, separator, text = override.partition("=")
    if not separator:
        raise TexentError("expected KEY=VALUE, such as validation.folds=5.")
    first, *rest = path.strip().lower().split(".")
    limits.check_range("the nesting depth", len(rest), 0, limits.MAX_YAML_DEPTH)
    is_pattern = rest in (["labels"], ["groups"]) and "(" in text and text[0] not in "'\""
    key, value = match_name("key", first, TOP_KEYS), text if is_pattern else read_yaml(text)
    # Paths in an override are relative to the working directory, not to the config.
    if key == "dataset" and rest in (["path"], ["regions"]):
        value = normalize_dataset_entry({rest[0]: value}, Path.cwd())[rest[0]]
    elif key == "dataset" and not rest:
        value = normalize_dataset_entry(value, Path.cwd())
    elif key == "descriptor" and not rest:
        value = resolve_descriptor_paths(value, Path.cwd())
    blocks = [block for block in wrap_in_list(data.get("experiments")) if isinstance(block, dict)]
    sections = [block for block in blocks if key in block]
    if not blocks or len(sections) < len(blocks):
        sections.append(data)
    if key in ("descriptor", "classifier") and rest and _is_method_name(rest[0]):
        sections = [
            section
            for section in sections
            if any(_has_name(item, rest[0]) for item in wrap_in_list(section.get(key)) or rest[:1])
        ]
        if not sections:
            raise TexentError(f"no entry of `{key}` is named {rest[0]}.")
    for section in sections:
        old = section.get(key)
        old = normalize_dataset_entry(old, directory) if key == "dataset" else old
        section[key] = _assign_value(old, rest, value)
    if key in METHOD_DEFINING_KEYS and rest[-1:] != ["seed"]:
        for section in data, *blocks:
            for dependent_key in _METHOD_DEPENDENT_KEYS:
                section.pop(dependent_key, None)


def load_config(config: StrPath, overrides: Sequence[str] = ()) -> Experiment:
    """Return the experiment of a YAML file or a bundled config, with `KEY=VALUE` overrides."""
    path = _find_config(config)
    directory = path.absolute().parent
    with prefix_errors(config), path.open("rb") as stream:
        data = match_keys(read_yaml(stream.read(limits.MAX_YAML_BYTES + 1)), TOP_KEYS)
    for override in overrides:
        with prefix_errors(f"override {override}"):
            _apply_override(data, override, directory)
    with prefix_errors(f"{config} with overrides" if overrides else config):
        experiment = parse_config(data, path.stem, directory)
    experiment.notes += [f"Changed by the override {override}" for override in overrides]
    experiment.file = path.resolve()
    return experiment
