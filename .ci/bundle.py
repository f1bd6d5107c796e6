"""Rewrite the bundled measurements from the images, for the configs named as arguments."""

import lzma
import os
import sys
import tempfile

import texent
from texent._utils.files import open_atomic
from texent.extraction.bundle import BUNDLE_PATH, serialize_cached_measurements

with tempfile.TemporaryDirectory() as cache_directory:
    os.environ["TEXENT_CACHE"] = cache_directory
    for config in sys.argv[1:]:
        texent.run(config, runtime=texent.Runtime(from_pixels=True))
    with open_atomic(BUNDLE_PATH) as stream:
        stream.write(lzma.compress(serialize_cached_measurements()))
print(f"Wrote {BUNDLE_PATH}: {BUNDLE_PATH.stat().st_size / 1e6:.1f} MB.")
