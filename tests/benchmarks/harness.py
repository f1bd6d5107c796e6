"""Times one side of a comparison in a process of its own, with its peak memory. Linux only."""

import os
import struct
import subprocess
import sys
import time
import traceback
from typing import NamedTuple

# A child's peak memory starts at its parent's size, so the parent must be a small process.
_LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(status, time.perf_counter() - start, usage.ru_maxrss)
"""
TABLE_HEADER = "| Work | texent | Against | Its cost | Ratio | Target |\n|---|--:|---|--:|--:|--:|"


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process

    def scale(self, factor):
        return Cost(self.seconds * factor, self.megabytes)

    def __str__(self):
        time = f"{self.seconds:.2f} s" if self.seconds >= 0.1 else f"{1000 * self.seconds:.3g} ms"
        return f"{time}, {self.megabytes:.0f} MB" if self.megabytes else time


def _restrict_cores(count):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def time_call(function, cores=1, warm_up=True, budget=1.0):
    """Return the fastest of as many calls as fit in `budget` seconds."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            _restrict_cores(cores)
            if warm_up:
                function()
            durations = []
            while sum(durations) < budget:
                start = time.perf_counter()
                function()
                durations.append(time.perf_counter() - start)
            os.write(writer, struct.pack("d", min(durations)))
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    usage = os.wait4(child, 0)[2]
    with open(reader, "rb") as stream:
        return Cost(struct.unpack("d", stream.read())[0], usage.ru_maxrss / 1024)


def time_command(*arguments, cores=2, setup=None, budget=2.0, environment=None):
    """Return the fastest of as many runs of a program as fit in `budget` seconds."""
    costs = []
    while sum(cost.seconds for cost in costs) < budget:
        if setup:
            setup()
        output = subprocess.check_output(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)],
            preexec_fn=lambda: _restrict_cores(cores),
            env=os.environ | (environment or {}),
        )
        status, seconds, kilobytes = map(float, output.split())
        if status:
            raise RuntimeError(f"failed: {arguments}")
        costs.append(Cost(seconds, kilobytes / 1024))
    return min(costs)


def format_row(name, cost, peer_name, peer_cost, target):
    """Return a table row. The ratio is the peer's time over texent's."""
    ratio = peer_cost.seconds / cost.seconds
    verdict = "" if target is None else f"{target:.3g}×"
    if target is not None and ratio < target:
        verdict += " **missed**"
    cells = name, cost, peer_name, peer_cost, f"{ratio:.{2 if ratio < 20 else 0}f}×", verdict
    return f"| {' | '.join(map(str, cells))} |"
