"""Prints docs/api.md, generated from the docstrings of texent's public names."""

import inspect
import re

import texent

GROUPS = {
    "Commands": "evaluate run extract train load_model predict predict_map score Runtime",
    "Return values": "Results FeatureTable Model Predictions ClassMap TexentError",
    "Functions of an array": "tsallis dilation_volumes",
    "Extension": "Image BaseDescriptor check_descriptor",
    "scikit-learn classes": "Describe MultiQ VBFD FDA Classify GroupedFolds SpatialFolds",
}
FIELD_SECTIONS = "Parameters", "Attributes", "Returns", "Raises"


def format_signature(name, value):
    """Return the call signature without annotations, or only the name for other classes."""
    if inspect.isclass(value) and "\nParameters\n" not in inspect.getdoc(value):
        return name
    parameters = [
        parameter.replace(annotation=parameter.empty, default=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name not in ("self", "values")
    ]
    if len(parameters) > 8:
        positional = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        return f"{name}({', '.join(positional)}, *, …)"
    return f"{name}{inspect.Signature(parameters)}"


def format_fields(text):
    """Convert a numpydoc section of `name : type` entries to a Markdown list."""
    for entry in re.split(r"\n(?=\S)", text):
        heading, _, description = entry.partition("\n")
        name, _, kind = heading.partition(" : ")
        line = f"- `{name}` ({kind})" if kind else f"- `{name}`"
        yield f"{line}: {' '.join(description.split())}" if description else line


def format_docstring(value):
    """Convert a numpydoc docstring to Markdown paragraphs."""
    summary, *parts = re.split(r"\n*^(\w+)\n-{3,}\n", inspect.getdoc(value), flags=re.MULTILINE)
    yield summary
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        yield f"**{title}**"
        if title in FIELD_SECTIONS:
            yield "\n".join(format_fields(text))
        else:
            yield re.sub(r"(?s)>>>.*", lambda code: f"```pycon\n{code[0]}\n```", text)


def list_public_methods(value):
    """Return the methods of a class that document their parameters or result."""
    return [
        (name, method)
        for name, method in (vars(value).items() if inspect.isclass(value) else ())
        if inspect.isfunction(method) and name[0] != "_" and "\n---" in (method.__doc__ or "")
    ]


def generate_paragraphs():
    """Yield the page's paragraphs."""
    assert sorted(" ".join(GROUPS.values()).split()) == sorted(texent.__all__)
    yield "# API reference"
    yield "`make docs` generates this page from the docstrings. [Python](python.md) has examples."
    for title, names in GROUPS.items():
        yield f"## {title}"
        for name in names.split():
            value = getattr(texent, name)
            yield f"### {name}"
            yield f"`texent.{format_signature(name, value)}`"
            yield from format_docstring(value)
            for method_name, method in list_public_methods(value):
                yield f"#### `{format_signature(f'{name}.{method_name}', method)}`"
                yield from format_docstring(method)


if __name__ == "__main__":
    page = "\n\n".join(generate_paragraphs())
    print(re.sub(r"(?<!`)``(?!`)", "`", page))  # Markdown quotes code with one backtick.
