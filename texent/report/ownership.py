"""Distinguishes the files that a run wrote from those that a user wrote or edited.

`provenance.json` records the digest of every file of a run. While a run replaces an earlier one,
a journal holds the digests of both, so that an interruption leaves no file unaccounted for.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from texent._utils.files import write_files_atomically
from texent.experiments.yaml_io import format_yaml

PROVENANCE_NAME = "provenance.json"
_JOURNAL_NAME = ".texent-journal.json"
_FORMAT_1_NAMES = (
    *(PROVENANCE_NAME, "results.json", "report.html", "predictions.csv"),
    *("table.md", "table.csv", "table.tex"),
)
_READ_ERRORS = OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError


def _hash_content(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def _hash_file(path: Path) -> str:
    """Return the digest of a regular file, or "" if there is none or it is unreadable."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""


def format_json(value: Any) -> str:
    """Return the content of a run's JSON file."""
    return json.dumps(value, indent=1) + "\n"


def add_file_digests(
    provenance: Mapping[str, Any], contents: Mapping[str, str | bytes]
) -> dict[str, Any]:
    """Return `provenance` with the digest of each file, and a `checksum` of everything else."""
    record = {key: value for key, value in provenance.items() if key != "checksum"}
    record["files"] = {name: _hash_content(contents[name]) for name in sorted(contents)}
    return record | {"checksum": _hash_content(format_json(record))}


def read_provenance(directory: Path) -> dict[str, Any]:
    """Return the provenance of the run in `directory`, or an empty dict if there is no run."""
    with suppress(*_READ_ERRORS):
        provenance: dict[str, Any] = json.loads((directory / PROVENANCE_NAME).read_bytes())
        if provenance.keys() >= {"format", "config", "versions", "fingerprints"}:
            return provenance
    return {}


def _list_format_1_digests(directory: Path, provenance: dict[str, Any]) -> list[tuple[str, str]]:
    """Format 1 records no digests, so only an edit of the config is detectable."""
    document = json.loads((directory / "results.json").read_bytes())
    names = [*_FORMAT_1_NAMES, *(f"confusion/{i + 1}.csv" for i in range(len(document["rows"])))]
    for figure in document["figures"]:
        names += [f"figures/{Path(figure['name']).name}.{suffix}" for suffix in ("png", "pdf")]
    config_digest = _hash_content(format_yaml(provenance["config"]))
    return [("config.yaml", config_digest), *((n, _hash_file(directory / n)) for n in names)]


def _list_recorded_digests(directory: Path) -> list[tuple[str, str]]:
    provenance = read_provenance(directory)
    digests: list[tuple[str, str]] = []
    with suppress(*_READ_ERRORS):
        if "files" not in provenance:
            digests += _list_format_1_digests(directory, provenance)
        else:
            digests += provenance["files"].items()
            checksum = provenance.pop("checksum")
            if checksum == _hash_content(format_json(provenance)):
                digests.append((PROVENANCE_NAME, _hash_file(directory / PROVENANCE_NAME)))
    with suppress(*_READ_ERRORS):
        journal = json.loads((directory / _JOURNAL_NAME).read_bytes())
        digests += [(str(name), str(digest)) for name, digest in journal]
    return digests


def find_replaceable_files(directory: Path) -> dict[str, str]:
    """Return the digest of each file in `directory` that is exactly as a run wrote it."""
    root = directory.resolve()
    return {
        name: digest
        for name, digest in _list_recorded_digests(directory)
        if digest and _hash_file(root / name) == digest and _is_below(root / name, root)
    }


def _is_below(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and ".." not in path.parts


def list_user_files(
    directory: Path, names: Iterable[str], replaceable: Mapping[str, str]
) -> list[str]:
    """Return those of `names` that exist in `directory`, and that a run must not replace."""
    return [name for name in names if name not in replaceable and (directory / name).exists()]


def replace_run_files(
    directory: Path, contents: Mapping[str, str | bytes], replaceable: Mapping[str, str]
) -> None:
    """Write `contents`, and delete the other `replaceable` files."""
    journal = [*replaceable.items(), *((n, _hash_content(c)) for n, c in contents.items())]
    # The last entry is renamed into place first.
    write_files_atomically(directory, {**contents, _JOURNAL_NAME: format_json(journal)})
    for name in [*(replaceable.keys() - contents.keys()), _JOURNAL_NAME]:
        (directory / name).unlink(missing_ok=True)
