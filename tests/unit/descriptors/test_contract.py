"""Properties that every descriptor has, and the contract test that users get."""

from typing import Literal, get_args, get_origin

import numpy as np
import pytest

import texent
from tests.support import create_texture
from texent import TexentError
from texent.descriptors.base import BaseDescriptor
from texent.descriptors.registry import DESCRIPTORS, get_cache_identity
from texent.images.image import RGB, Image
from texent.images.preprocessing import Preprocessor

WEIGHT_FREE = {
    name: descriptor_class
    for name, descriptor_class in DESCRIPTORS.builtins.items()
    if name not in ("pretrained", "precomputed")
}
MEASURED = {name: c for name, c in WEIGHT_FREE.items() if issubclass(c, BaseDescriptor)}
OTHER_STRINGS = {"channels": "red,blue", "q": "0.3"}
IMAGE = Image(create_texture(0, shape=(48, 48, 3)), channels=RGB)


def create_other_value(name, field):
    if get_origin(field.annotation) is Literal:
        return next(value for value in get_args(field.annotation) if value != field.default)
    if isinstance(field.default, str):
        return OTHER_STRINGS.get(name, "2,3")
    return not field.default if isinstance(field.default, bool) else field.default + 1


def measure_image(descriptor):
    part = descriptor.expand_parts(RGB)[0]
    return get_cache_identity(part), part.measure(part.prepare_window(Preprocessor(IMAGE)))


@pytest.mark.parametrize("name", WEIGHT_FREE)
def test_builtin_descriptor_follows_the_contract(name):
    descriptor = WEIGHT_FREE[name]()
    texent.check_descriptor(descriptor)
    texent.check_descriptor(descriptor.replace(normalize=True))
    transformer = texent.Describe(name).fit([IMAGE])
    names = transformer.get_feature_names_out()
    assert descriptor.name == name
    assert all(column.startswith(f"{name}_") for column in names)
    assert transformer.transform([IMAGE]).shape == (1, len(set(names)))


@pytest.mark.parametrize("name", MEASURED)
def test_every_measurement_parameter_changes_the_cache_key(name):
    descriptor = MEASURED[name]()
    key, measurement = measure_image(descriptor)
    for parameter, field in MEASURED[name].model_fields.items():
        changed = descriptor.replace(**{parameter: create_other_value(parameter, field)})
        changed_key, changed_measurement = measure_image(changed)
        if parameter in descriptor.feature_parameters:
            assert changed_key == key
            np.testing.assert_array_equal(changed_measurement, measurement)
        else:
            assert changed_key != key, parameter


def test_descriptors_with_equal_keys_have_equal_measurements():
    measurements = {}
    for descriptor_class in MEASURED.values():
        parameters = {"radius": 4} if "radius" in descriptor_class.model_fields else {}
        key, measurement = measure_image(descriptor_class(**parameters))
        np.testing.assert_array_equal(measurements.setdefault(key, measurement), measurement)
    assert len(measurements) < len(MEASURED)


def test_version_changes_the_cache_key(monkeypatch):
    key = get_cache_identity(MEASURED["lbp"]())
    monkeypatch.setattr(MEASURED["lbp"], "version", 2)
    assert get_cache_identity(MEASURED["lbp"]()) != key


def test_subclass_of_a_builtin_descriptor_is_not_cached():
    class Modified(MEASURED["vbfd"]):
        def measure(self, window):
            return 2 * super().measure(window)

    assert get_cache_identity(Modified()) is None


class Mean(BaseDescriptor):
    name = "mean"

    def measure(self, window):
        return [window.data.mean()]


def test_windows_are_read_only():
    class Clear(Mean):
        def measure(self, window):
            window.data[:] = 0

    with pytest.raises(ValueError, match="read-only"):
        texent.extract([create_texture(0)], Clear())


@pytest.mark.parametrize(
    ("attributes", "violation"),
    [
        ({"measure": lambda self, window: window.data[0]}, "length"),
        ({"measure": lambda self, window: [np.inf]}, "finite"),
        ({"measure": lambda self, window: np.random.default_rng().random(2)}, "equal"),
        ({"compute_features": lambda self, x: x - x.mean(axis=0)}, "other windows"),
        ({"get_feature_names": lambda self: ["a", "b"]}, "name"),
        ({"supports_masks": True}, "outside the mask"),
    ],
)
def test_check_descriptor_detects_violation(attributes, violation):
    texent.check_descriptor(Mean())
    faulty = type("Faulty", (Mean,), attributes | {"__module__": __name__})
    with pytest.raises(TexentError, match=violation):
        texent.check_descriptor(faulty())


def test_descriptor_without_mask_support_rejects_a_mask():
    masked = np.ma.array(create_texture(0), mask=np.eye(40))
    for descriptor in "gabor", Mean(), np.mean:
        with pytest.raises(TexentError, match="has a mask"):
            texent.Describe(descriptor).fit_transform([masked])
    area = texent.Describe(lambda image, mask=None: mask.sum()).fit_transform([masked])
    assert area.tolist() == [[40 * 39]]
