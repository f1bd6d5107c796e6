"""Groups a descriptor's columns by part, scale and channel."""

import re
from collections import Counter, defaultdict

from texent.descriptors.base import BaseDescriptor, Descriptor
from texent.descriptors.default import Jets
from texent.descriptors.external import FunctionDescriptor, get_object_name
from texent.descriptors.precomputed import Precomputed
from texent.extraction.table import WindowTable

type GroupKey = tuple[str, str]  # the kind ("part", "scale" or "channel") and the name

_KINDS = "part", "scale", "channel"
_JET_BLOCKS = "direction", "lighting", "colour"  # prefixes of feature names
_OCTAVE_PATTERN = re.compile(r"octave(\d)")
_PLANE_PATTERN = re.compile(r"red-green|yellow-blue|band\d+")


def _list_jet_keys(part: Jets, feature_name: str) -> list[GroupKey]:
    """Return the groups of a feature of `jets`, whose name holds its block, octave and planes."""
    block, channels = feature_name.partition("_")[0], part.channels.split(",")
    keys = [("part", f"{part.name} {block if block in _JET_BLOCKS else 'texture'}")]
    if octave := _OCTAVE_PATTERN.search(feature_name):
        keys.append(("scale", str(part.scale * 2 ** int(octave[1]))))
    planes = [
        channels[int(plane.removeprefix("band")) - 1] if plane.startswith("band") else plane
        for plane in dict.fromkeys(_PLANE_PATTERN.findall(feature_name))
    ]
    intensity = "intensity" if len(channels) > 1 else part.channels
    return keys + [("channel", plane) for plane in planes or [intensity]]


def _list_column_keys(part: BaseDescriptor | None, column_count: int) -> list[list[GroupKey]]:
    """Return the groups of each column of one part."""
    if part is None:
        return [[("part", Precomputed.name)]] * column_count
    if isinstance(part, Jets):
        return [_list_jet_keys(part, name) for name in part.get_feature_names()]
    name = get_object_name(part.function) if isinstance(part, FunctionDescriptor) else part.name
    channel = part.channels.replace(",", "+")
    return [[("part", name), ("scale", str(part.scale)), ("channel", channel)]] * column_count


def group_columns(table: WindowTable, descriptor: Descriptor) -> dict[GroupKey, list[int]]:
    """Return the column indices of each group, for the kinds that have at least two groups."""
    blocks = table.get_blocks(descriptor)
    columns = [keys for b in blocks for keys in _list_column_keys(b.part, len(b.names))]
    groups = defaultdict(list)
    for index, keys in enumerate(columns):
        for key in keys:
            groups[key].append(index)
    group_counts = Counter(kind for kind, _ in groups)
    ordered = sorted(groups, key=lambda key: _KINDS.index(key[0]))
    return {key: groups[key] for key in ordered if group_counts[key[0]] > 1}
