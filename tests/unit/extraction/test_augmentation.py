"""The choice of the windows that get a perturbed copy."""

import numpy as np
import tifffile

import texent
from tests.support import create_texture
from texent.datasets.dataset import Dataset
from texent.descriptors.default import Default
from texent.extraction.augmentation import add_augmented_copies
from texent.extraction.pipeline import extract_features
from texent.extraction.plan import ExtractionOptions


def test_stacks_get_a_bounded_number_of_the_right_copies(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    for index in range(4):
        pages = [create_texture([index, page]) for page in range(20)]
        tifffile.imwrite(tmp_path / f"a/{index}.tif", np.array(pages))
    index, runtime = Dataset(path=str(tmp_path)).build_index(False), texent.Runtime(cache=False)
    table = extract_features(index, [Default()], ExtractionOptions(), runtime)
    add_augmented_copies(table, index, [Default()], runtime)
    [all_copies] = table.copy_features.values()
    assert len(all_copies) == 80

    monkeypatch.setattr("texent.extraction.augmentation._COPY_COUNT", 20)
    add_augmented_copies(table, index, [Default()], runtime)
    [copies] = table.copy_features.values()
    assert 10 <= len(copies) <= 30
    np.testing.assert_allclose(copies, all_copies[table.copy_rows], atol=1e-9)
