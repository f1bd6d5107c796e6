"""Fail if the committed measurements or results differ from those computed from the pixels.

`fresh.py measurements` compares the bundle with the cache, after the paper configs have been run
with an empty one. `fresh.py DIR` compares the runs in DIR with those in results/.
"""

import json
import lzma
import sys
from pathlib import Path

from texent.extraction.bundle import BUNDLE_PATH, serialize_cached_measurements

# Another processor's rounding can change a few predictions, and with them a near-tied choice.
TOLERANCE_POINTS = 1.0
IGNORED_KEYS = {"chosen", "kept", "n_features", "rank", "p_value", "remarks", "verdict"}


def find_differences(committed, current, location):
    """Yield a message for each value of two JSON documents that differs beyond the tolerance."""
    if isinstance(committed, dict) and isinstance(current, dict):
        if any("singular" in remark for remark in committed.get("remarks", [])):
            committed, current = ({"descriptor": row["descriptor"]} for row in (committed, current))
        for key in sorted((committed.keys() | current.keys()) - IGNORED_KEYS):
            yield from find_differences(committed.get(key), current.get(key), f"{location}.{key}")
    elif type(committed) is type(current) is list and len(committed) == len(current):
        for number, pair in enumerate(zip(committed, current, strict=True), 1):
            yield from find_differences(*pair, f"{location}.{number}")
    elif committed != current:
        are_floats = type(committed) is type(current) is float
        if not are_floats or abs(committed - current) > TOLERANCE_POINTS:
            yield f"{location}: committed {committed}, now {current}"


def find_stale_results(directory):
    """Yield the differences between each run in results/ and the run of its name in `directory`."""
    for committed_path in sorted(Path("results").glob("*/results.json")):
        current_path = directory / committed_path.parent.name / committed_path.name
        documents = (json.loads(path.read_bytes()) for path in (committed_path, current_path))
        yield from find_differences(*documents, committed_path.parent)


if sys.argv[1] == "measurements":
    if lzma.decompress(BUNDLE_PATH.read_bytes()) != serialize_cached_measurements():
        sys.exit("The bundled measurements are stale: run `make measurements`.")
elif differences := list(find_stale_results(Path(sys.argv[1]))):
    sys.exit("\n".join([*differences, "The results are stale: run `make best reproduce-all`."]))
print(f"{sys.argv[1]}: as committed.")
