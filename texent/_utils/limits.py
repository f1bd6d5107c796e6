"""Limits on the size of input. docs/limits.md lists each of them."""

from texent._utils.errors import TexentError

MAX_PIXELS = 2**30  # in one file, over all its pages
MAX_PAGES = 10_000
MAX_RADIUS = 50
MAX_GRID_VALUES = 20_000
MAX_SWEEP_SIZE = 2_000
MAX_CANDIDATES = 20_000
MAX_JET_CHANNELS = 32
MAX_FIGURES = 50
MAX_WINDOWS = 5_000_000
MAX_FEATURE_CELLS = 10**9
MAX_MAP_VALUES = 2**28  # windows times classes, in the map of one image
MAX_COVARIANCE_FEATURES = 10_000
MAX_BASIS_SIZE = 1_000
MAX_FOLDS = 1_000
MAX_REPEATS = 100
MAX_LEAVE_OUT_GROUPS = 10_000
MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 20
MAX_YAML_NODES = 50_000  # with aliases expanded
MAX_MANIFEST_BYTES = 2**28
MAX_ANNOTATION_BYTES = 2**29
MAX_ANNOTATION_DEPTH = 64  # of XML elements and GeoJSON collections
MAX_REGIONS = 10_000  # in one image
MAX_COORDINATE = 2**20  # of a region, in pixels
MAX_PIXEL_RUNS = 5 * 10**7  # horizontal runs in the regions of one annotation file
MAX_WORKBOOK_CELLS = 2 * 10**7  # in one sheet
MAX_ARCHIVE_BYTES = 2**34  # a model or a data set, unpacked


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    """Raise an error if `value` is outside the closed interval from `low` to `high`."""
    if value is not None and not low <= value <= high:
        raise TexentError(f"{name} is {value:,}, but the limits are {low:,} to {high:,}.")
