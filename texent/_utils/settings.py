"""The base class of validated parameter objects, and tolerant matching of names."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from texent._utils.errors import TexentError, build_unknown_name_error

Seed = Annotated[int, Field(ge=0, le=2**32 - 1)]

_SYNONYMS = {"bayes": "naivebayes", "nb": "naivebayes", "tsallis": "multiq", "center": "centre"}


def _normalize_name(name: str) -> str:
    letters = re.sub(r"[ _-]", "", name.lower())
    return _SYNONYMS.get(letters, letters)


def find_name(name: object, choices: Iterable[str]) -> str | None:
    """Return the choice that equals `name`, ignoring case, spaces, hyphens and underscores."""
    normalized = _normalize_name(str(name))
    return next((choice for choice in choices if _normalize_name(choice) == normalized), None)


def match_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """Return the result of `find_name`, or raise an error that lists the choices."""
    valid = list(choices)
    if (choice := find_name(name, valid)) is None:
        raise build_unknown_name_error(kind, str(name), valid)
    return choice


def match_keys(mapping: object, keys: Iterable[str]) -> dict[str, Any]:
    """Return `mapping` with each key spelled as in `keys`, and without its None values."""
    valid = list(keys)
    if not isinstance(mapping, Mapping | None):
        raise TexentError(f"expected keys and values ({', '.join(valid)}), not '{mapping}'.")
    matched: dict[str, Any] = {}
    for key, value in (mapping or {}).items():
        if key not in valid and re.fullmatch(r"[-\d.]+", str(key)):
            raise TexentError(f"'{key}' is not a key. Quote values with commas, as in '1,2,4'.")
        name = key if key in valid else match_name("key", key, valid)
        if name in matched:
            raise TexentError(f"the key '{name}' is repeated in another spelling.")
        matched[name] = value
    return {key: value for key, value in matched.items() if value is not None}


def convert_plain_data(value: Any) -> Any:
    """Return `value` as JSON data, with strings that spell a number or boolean converted."""
    if isinstance(value, Mapping):
        return {key: convert_plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_plain_data(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    text = str(value)
    for number_type in int, float:
        with suppress(ValueError):
            if str(number_type(text)) == text and text[-1].isdigit():
                return number_type(text)
    return {"true": True, "false": False}.get(text, text)


def _format_validation_error(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    key = first["loc"][0]
    if first["type"] == "missing":
        return f"the key '{key}' is missing."
    requirement = re.sub(r"^\w+ should", "must", first["msg"]).partition(", ")[0]
    requirement = re.sub(r"(?<= )\d{4,}$", lambda digits: f"{int(digits[0]):,}", requirement)
    return f"`{key}` {requirement}, not {first['input']!r}."


def _are_equal(first: Any, second: Any) -> bool:
    """Compare two parameters, which may be arrays."""
    plain = [value.tolist() if hasattr(value, "tolist") else value for value in (first, second)]
    return first is second or bool(plain[0] == plain[1])


class Settings(BaseModel):
    """An immutable, hashable set of parameters that is validated on construction.

    Subclasses declare bounds with `pydantic.Field`, which also puts them in the JSON Schema.
    Invalid values raise `TexentError`.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,  # A command uses few of the subclasses.
    )

    def __init__(self, /, **values: Any) -> None:
        for key, value in values.items():
            field = type(self).model_fields.get(key)
            if field and get_origin(field.annotation) is Literal:
                values[key] = match_name(key, value, get_args(field.annotation))
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise TexentError(_format_validation_error(error)) from None

    def __eq__(self, other: object) -> bool:
        # pydantic would also compare which fields were set explicitly.
        if type(other) is not type(self):
            return False
        others = other.get_parameters()
        return all(_are_equal(value, others[key]) for key, value in self.get_parameters().items())

    def __hash__(self) -> int:
        values = self.get_parameters().values()  # Some, such as dicts, are unhashable.
        return hash((type(self), *[value for value in values if isinstance(value, (str, int))]))

    @classmethod
    def from_mapping(cls, mapping: object) -> Self:
        """Construct an instance from a config's mapping, whose keys may be in any letter case."""
        return cls(**match_keys(mapping, cls.model_fields))

    def get_parameters(self) -> dict[str, Any]:
        """Return the value of each field by name."""
        return {name: getattr(self, name) for name in self.__pydantic_fields__}

    def get_config_parameters(self) -> dict[str, Any]:
        """Return the parameters as a config or a model file stores them."""
        return self.get_parameters()

    def has_plain_parameters(self) -> bool:
        """Return whether JSON can represent all of `get_config_parameters`."""
        try:
            json.dumps(self.get_config_parameters())
        except TypeError:
            return False
        return True

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with the given fields changed."""
        explicit = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self)(**explicit | changes)
