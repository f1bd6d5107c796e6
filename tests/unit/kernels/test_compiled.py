import importlib.util
import shutil
from pathlib import Path

import pytest

from texent._kernels import compiled

SOURCE = """
from texent._kernels.compiled import compile_kernel

@compile_kernel
def increment(x):
    return x + 1

@compile_kernel(fastmath={"contract"}, inline="always")
def double(x):
    return 2 * x
"""


@pytest.fixture
def load_module(tmp_path):
    """Return a function that executes a module of kernels anew, as another process would."""
    path = tmp_path / "example_kernels.py"
    path.write_text(SOURCE)

    def load():
        compiled._hash_sources.cache_clear()
        specification = importlib.util.spec_from_file_location("tests.support", path)
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return module

    yield load
    compiled._hash_sources.cache_clear()


def count_cache_hits(module):
    assert module.increment(1) == 2
    return len(module.increment.stats.cache_hits)


def test_options_reach_numba(load_module):
    kernel = load_module().double
    assert kernel(1.5) == 3
    assert kernel.targetoptions["fastmath"] == {"contract"}
    assert kernel.targetoptions["nogil"]


def test_signatures_are_cached_separately(load_module):
    for expected_hit_count in 0, 2:
        kernel = load_module().increment
        assert (kernel(1), kernel(0.5)) == (2, 1.5)
        assert len(kernel.stats.cache_hits) == expected_hit_count


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:100], lambda data: data[:500] + b"\xff" * 9 + data[509:]],
    ids=["empty", "truncated", "overwritten"],
)
def test_damaged_file_is_recompiled_and_replaced(load_module, damage):
    module = load_module()
    assert count_cache_hits(module) == 0
    for path in Path(module.increment.stats.cache_path).glob("*.nb?"):
        path.write_bytes(damage(path.read_bytes()))
    assert [count_cache_hits(load_module()) for _ in range(2)] == [0, 1]


def test_failed_write_is_ignored(load_module):
    module = load_module()
    count_cache_hits(module)
    (path,) = Path(module.increment.stats.cache_path).glob("*.nbc")
    path.unlink()
    path.mkdir()
    assert [count_cache_hits(load_module()) for _ in range(2)] == [0, 0]


def test_editing_another_kernel_module_invalidates_cache(load_module, tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(compiled.__file__).parent, tmp_path / "package", ignore=ignore)
    monkeypatch.setattr(compiled, "__file__", str(package / "compiled.py"))
    assert [count_cache_hits(load_module()) for _ in range(2)] == [0, 1]
    with (package / "simd.py").open("a") as file:
        file.write("LANE_COUNT = 1\n")
    assert count_cache_hits(load_module()) == 0
