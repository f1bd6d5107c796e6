"""YAML input and output. Scalars are read as strings, so that `1:1:5` and `no` stay text."""

from typing import Any

import yaml

from texent._utils import limits
from texent._utils.errors import TexentError


class _DepthLimitedLoader(yaml.BaseLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        limits.check_range("the nesting depth", self.depth, 0, limits.MAX_YAML_DEPTH)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def read_yaml(text: str | bytes) -> Any:
    """Parse YAML into strings, lists and dicts. Keys are lower-cased; an empty value is None."""
    limits.check_range("the size in bytes", len(text), 0, limits.MAX_YAML_BYTES)
    node_count = 0

    def convert_node(node: yaml.Node, depth: int) -> Any:
        nonlocal node_count
        node_count += 1
        limits.check_range(
            "the number of values, with aliases expanded,", node_count, 0, limits.MAX_YAML_NODES
        )
        limits.check_range("the nesting depth", depth, 0, limits.MAX_YAML_DEPTH)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "null", "~") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert_node(item, depth + 1) for item in node.value]
        merged: dict[str, Any] = {}
        explicit: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line, value = key_node.start_mark.line + 1, convert_node(value_node, depth + 1)
            if not isinstance(key_node, yaml.ScalarNode):
                raise TexentError(f"line {line}: a key must be a scalar.")
            if (key := key_node.value.lower()) in explicit:
                raise TexentError(f"line {line}: the key '{key}' is repeated.")
            if key == "<<" and isinstance(value, dict):
                merged |= value
            else:
                explicit[key] = value
        return merged | explicit

    try:
        root = yaml.compose(text, _DepthLimitedLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Put backslashes in 'single quotes'." if "escape" in str(error.problem) else ""
        if "\xa0" in (getattr(error.problem_mark, "buffer", None) or ""):
            hint += " The text has no-break spaces, which YAML does not count as spaces."
        raise TexentError(f"{line}not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise TexentError("is not plain UTF-8 text.") from None
    return None if root is None else convert_node(root, 1)


def format_yaml(value: Any) -> str:
    """Return plain data as YAML, in its own key order."""
    return yaml.safe_dump(
        value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
