import json

import numpy as np
import pytest
from PIL import Image

import texent
from tests.support import (
    FIXTURES,
)

VALUES = json.loads((FIXTURES / "values.json").read_text())


@pytest.mark.parametrize("case", VALUES["cases"], ids=lambda case: case.get("file", "pixels"))
def test_kernels_match_reference_values(case, request):
    if "pixels" in case:
        image = np.array(case["pixels"], np.uint8)
    else:
        top, name = case["file"].split("/", 1)
        root = request.getfixturevalue("benchmarks") if top == "data" else FIXTURES / top
        height, width = case["top_left"]
        image = np.asarray(Image.open(root / name))[:height, :width]
        if top == "data" and name.endswith("gif"):
            image = np.asarray(Image.open(root / name).convert("L"))[:height, :width]
    assert texent.dilation_volumes(image).tolist() == case["volumes"]
    np.testing.assert_allclose(texent.tsallis(image, VALUES["q"]), case["tsallis"], rtol=1e-12)
