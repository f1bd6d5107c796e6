import numpy as np
import pytest

import texent
from tests.support import (
    compute_reference_entropy,
    create_texture,
)
from tests.unit.kernels.support import create_edge_case_image
from texent._kernels import entropy
from texent._utils.grids import parse_grid


def test_entropy_matches_definition_and_is_continuous_at_one():
    for seed in range(10):
        image = create_edge_case_image(seed)
        for q in -2, 0, 0.3, 1, 2, 50:
            assert texent.tsallis(image, q) == pytest.approx(
                compute_reference_entropy(image, q), 1e-12, 1e-12
            )
    uniform = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert texent.tsallis(uniform, [1 - 1e-16, 1, 1 + 1e-13]) == pytest.approx([np.log(256)] * 3)


def test_tsallis_accepts_other_dtypes():
    image = create_texture(0)
    for converted in image.astype(int), image.astype(float), image / 255, np.dstack([image] * 3):
        assert texent.tsallis(converted, 0.5) == texent.tsallis(image, 0.5)
    high_bit_depth = image.astype(np.uint16) << 4
    assert texent.tsallis(high_bit_depth, 0.5, range="12-bit") == texent.tsallis(image, 0.5)
    with pytest.raises(ValueError, match="range='12-bit'"):
        texent.tsallis(high_bit_depth, 0.5)


def test_q_grid_uses_decimal_steps_and_includes_end_points():
    assert parse_grid("0.1:0.1:2") == tuple(i / 10 for i in range(1, 21))
    assert parse_grid("1e-3, 1:2:4") == (0.001, 1, 3)
    for invalid in "2:1:1", "1:0:2", "1:2", "nan", "inf", "x", "":
        with pytest.raises(ValueError, match="neither a number"):
            parse_grid(invalid)


def test_entropy_bits_do_not_depend_on_batch(monkeypatch):
    generator = np.random.default_rng(0)
    probabilities = generator.dirichlet(np.full(256, 0.1), 30)
    histograms = generator.multinomial(generator.choice([0, 1, 900, 10**6], 30), probabilities)
    q = np.r_[-3, 0, 1, generator.uniform(0, 3, 14)]
    expected = np.array(
        [
            [entropy.compute_tsallis_entropies(row[None], value[None]).item() for value in q]
            for row in histograms
        ]
    )
    assert entropy.compute_tsallis_entropies(histograms, q).tobytes() == expected.tobytes()
    for name, size in ("_TABLE_ROW_COUNT", 3), ("_TABLE_SIZE", 1), ("_GATHER_SIZE", 1):
        monkeypatch.setattr(entropy, name, size)
        assert entropy.compute_tsallis_entropies(histograms, q).tobytes() == expected.tobytes()


def test_dense_grid_matches_direct_evaluation_and_does_not_depend_on_other_rows():
    generator = np.random.default_rng(1)
    histograms = generator.multinomial(40_000, generator.dirichlet(np.full(256, 0.1), 9))
    histograms[:4] = 0
    histograms[:4, 0] = 2**30, 2**30 - 1, 2**30 - 255, 2**29
    histograms[1, 1], histograms[2, 1:], histograms[3, 1] = 1, 1, 2**29
    q = generator.permutation(np.r_[np.arange(-300, 2001) / 1000, np.linspace(999, 1000, 200)])
    actual = entropy.compute_tsallis_entropies(histograms, q)
    sparse_grids = np.array_split(q, 100)
    expected = np.hstack([entropy.compute_tsallis_entropies(histograms, g) for g in sparse_grids])
    np.testing.assert_allclose(actual, expected, rtol=1e-13)
    for row, histogram in zip(actual, histograms, strict=True):
        assert entropy.compute_tsallis_entropies(histogram[None], q).tobytes() == row.tobytes()
