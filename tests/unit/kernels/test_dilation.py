import numpy as np
import pytest

import texent
from tests.support import (
    compute_reference_volumes,
    create_texture,
)
from tests.unit.kernels.support import create_edge_case_image
from texent._kernels import dilation, dilation_kernel
from texent._utils import limits


@pytest.mark.parametrize("radius", [1, 2, 3, 6, 10, 11, 12, 15, 16, 20])
def test_volumes_match_distance_transform(radius):
    for seed in range(5 * radius, 5 * radius + 5):
        image = create_edge_case_image(seed)
        assert (
            texent.dilation_volumes(image, radius).tolist()
            == compute_reference_volumes(image, radius).tolist()
        )


def test_volumes_match_distance_transform_at_max_radius():
    image = np.array([[0, 255], [200, 3]], np.uint8)
    assert (
        texent.dilation_volumes(image, 50).tolist() == compute_reference_volumes(image, 50).tolist()
    )


@pytest.mark.parametrize("masked", [False, True])
def test_volumes_do_not_depend_on_tile_shape(masked, monkeypatch):
    monkeypatch.setattr(dilation, "_TILE_SHAPE", (13, 16))
    image = create_texture(1, shape=(45, 51))
    mask = np.hypot(*np.indices((45, 51))) % 30 > 4 if masked else None
    expected = compute_reference_volumes(image, 4, mask)
    assert expected[0] > 0
    assert texent.dilation_volumes(image, 4, mask=mask).tolist() == expected.tolist()


@pytest.mark.parametrize("radius", [4, 16])
def test_volumes_match_distance_transform_across_buffer_flushes(radius):
    image = np.random.default_rng(radius).integers(0, 256, (37, 43), np.uint8)
    actual = dilation.compute_shell_volumes(image, radius).cumsum()
    assert actual.tolist() == compute_reference_volumes(image, radius).tolist()


def test_distance_bits_cover_max_radius():
    assert 2 * limits.MAX_RADIUS**2 < 2**dilation_kernel._DISTANCE_BITS
