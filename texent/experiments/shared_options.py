"""Applies `channels` and `invariant` to all descriptors, and equalizes compared channels."""

from dataclasses import replace
from typing import Any

from texent._utils.settings import match_name
from texent.descriptors.base import Concat, Descriptor, list_members
from texent.experiments.methods import Method
from texent.experiments.sweeps import wrap_in_list

INVARIANCE_PARAMETERS = {"rotation": "rotation", "lighting": "normalize"}


def _set_defaults(descriptor: Descriptor, values: dict[str, Any]) -> Descriptor:
    """Set those of `values` that the descriptor has, and that the user did not set on it."""
    if isinstance(descriptor, Concat):
        return Concat(members=tuple(_set_defaults(member, values) for member in descriptor.members))
    unset = type(descriptor).model_fields.keys() - descriptor.model_fields_set
    changes = {key: value for key, value in values.items() if key in unset}
    return descriptor.replace(**changes) if changes else descriptor


def _uses_all_channels(method: Method) -> bool:
    members = (member for c in method.candidates for member in list_members(c.descriptor))
    return any(getattr(member, "channels", None) in ("all", "auto") for member in members)


def apply_shared_options(
    methods: list[Method], channels: str | None, invariant: Any, is_comparison: bool = True
) -> list[Method]:
    """Return `methods` with the options set on every descriptor that does not set them itself.

    In a comparison with a descriptor that uses all channels, `channels` defaults to all.
    """
    values: dict[str, Any] = {
        INVARIANCE_PARAMETERS[match_name("invariance", name, INVARIANCE_PARAMETERS)]: True
        for name in wrap_in_list(invariant)
    }
    if channels:
        values["channels"] = channels
    elif is_comparison and len(methods) > 1 and any(map(_uses_all_channels, methods)):
        values["channels"] = "all"
    return [
        replace(
            method,
            candidates=tuple(
                replace(candidate, descriptor=_set_defaults(candidate.descriptor, values))
                for candidate in method.candidates
            ),
        )
        for method in methods
    ]
