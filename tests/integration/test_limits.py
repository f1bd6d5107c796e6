"""Input past a limit is refused, by name, within a small memory cap."""

import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import run_cli_process, save_image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
MANY = str(list(range(1, 100)))
ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)
)


def cap_memory():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        pytest.param("descriptor: {multiq: {q: '0:1e-12:2'}}", "20,000", id="q values"),
        pytest.param("descriptor: {vbfd: {radius: 100000}}", "equal to 50", id="radius"),
        pytest.param(
            f"descriptor: {{fourier: {{length: {MANY}, sigma: {MANY}, radius: {MANY}}}}}",
            "2,000",
            id="sweep",
        ),
        pytest.param(
            "sampling: {window: 2, placement: random, count: 1000000000}", "5,000,000", id="count"
        ),
        pytest.param("sampling: {window: 2, stride: 1}", "5,000,000", id="windows"),
        pytest.param(
            "sampling: {window: 2}\ndescriptor: {multiq: {q: '0:0.001:2'}}",
            "1,000,000,000",
            id="cells",
        ),
        pytest.param("descriptor: {multiq: {q: '0:0.0001:1.2'}}", "10,000", id="features"),
        pytest.param("title: " + "[" * 5000 + "]" * 5000, "nesting depth", id="nesting"),
        pytest.param("title: &a [*a]", "nesting depth", id="cycle"),
        pytest.param(ALIASES, "aliases expanded", id="aliases"),
        pytest.param("#" * 2**21, "1,048,576", id="bytes"),
    ],
)
def test_input_past_a_limit_is_rejected(line, limit):
    for label in "ab":
        save_image(Path(f"images/{label}/1.png"), np.zeros((2000, 2000), np.uint8))
    Path("c.yaml").write_text(f"dataset: images\n{line}")
    assert limit in run_cli_process("run", "c.yaml", status=1, preexec_fn=cap_memory).stderr
