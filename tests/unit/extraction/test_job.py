from dataclasses import fields, replace

import pytest

from texent.descriptors.registry import get_cache_identity
from texent.descriptors.volumes import VBFD
from texent.extraction.job import Job
from texent.extraction.plan import ExtractionPlan
from texent.images.image import RGB
from texent.images.metadata import ImageMetadata
from texent.images.windows import Sampling

METADATA = ImageMetadata("ab" * 16, 64, 64, depth="integer")
PLAN = ExtractionPlan(sampling=Sampling(window=32), shape=(32, 32), range="12-bit")
PIXEL_SELECTING_CHANGES = {
    "sampling": Sampling(window=32, stride=8),
    "shape": (32, 16),
    "mirrored_side": 16,
    "crop": 48,
    "resize": 48,
    "channels": RGB,
    "masked": True,
    "area": 100,
    "range": "16-bit",
    "perturbation": "noise-3",
    "window_step": 2,
}
# Maps are never cached, and each image of a file has its own key.
FIELDS_WITHOUT_EFFECT = {"tiled", "depth", "span", "pad", "map_corners", "image_step"}


def get_key(plan):
    return Job(None, plan=plan).get_cache_key(get_cache_identity(VBFD()), METADATA)


def test_cache_key_is_stable():
    """The bundled measurements are stored under these keys."""
    assert get_key(PLAN).hex() == "f710d8048c7320f2a4b537d76f8586ac" + "ab" * 16


@pytest.mark.parametrize(
    "name", [f.name for f in fields(PLAN) if f.name not in FIELDS_WITHOUT_EFFECT]
)
def test_every_plan_field_changes_the_cache_key(name):
    plan = replace(PLAN, perturbation="blur-0.5")
    assert get_key(replace(plan, **{name: PIXEL_SELECTING_CHANGES[name]})) != get_key(plan)
