"""Loads the Jinja templates of the report, which escape every value."""

from functools import cache

import jinja2

from texent._utils.files import PACKAGE_DIRECTORY
from texent._utils.text import escape_control_characters


def _finalize_value(value: object) -> object:
    return escape_control_characters(value) if type(value) is str else value


@cache
def load_template(name: str) -> jinja2.Template:
    """Return the template in the file `name` of this package."""
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finalize_value,
    )
    return environment.from_string((PACKAGE_DIRECTORY / "report" / name).read_text("utf-8"))
