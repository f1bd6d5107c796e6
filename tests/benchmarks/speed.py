"""`make bench`: each feature beside its peer, in one run. Prints Markdown tables."""

import compileall
import importlib.util
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache, partial

os.environ.update(
    OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1"
)  # One core also means one for peers.

import numpy as np
from PIL import Image

import texent
from tests.benchmarks import inputs, peers
from tests.benchmarks.harness import TABLE_HEADER, Cost, format_row, time_call, time_command
from tests.benchmarks.inputs import DATA_DIRECTORY, write_classes
from texent._utils.files import PACKAGE_DIRECTORY

RELEASE, RELEASE_COMMIT = "release 0.1.0", "35f1732"
PAPER_CONFIGS = "table2", "table1", "table3", "fda-table1", "fda-table2"
NO_CACHE = texent.Runtime(cache=False)
TEXENT = sys.executable, "-m", "texent"
CASES = {}


def register_case(function):
    CASES[function.__name__.removeprefix("time_")] = function
    return function


def clear_outputs():
    for directory in "cache", "texent-results", "maps":
        shutil.rmtree(directory, ignore_errors=True)


@cache
def check_out_release():
    """Return the environment that runs the release, whose kernels are compiled here."""
    archive = subprocess.check_output(
        ["git", "archive", RELEASE_COMMIT], cwd=PACKAGE_DIRECTORY.parent
    )
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall("release", filter="data")
    compileall.compile_dir("release/texent", quiet=1)
    environment = {"PYTHONPATH": os.path.abspath("release")}
    for descriptor in "default", "multiq: {}\ntransform: select":
        command = "evaluate", write_classes(100, 128, 4), "-d", descriptor, "-c", "naive-bayes"
        time_command(*TEXENT, *command, budget=0.01, environment=environment)
    return environment


def time_texent(*arguments, **options):
    return time_command(*TEXENT, *arguments, **{"setup": clear_outputs} | options)


def time_release(*arguments, **environment):
    return time_texent(*arguments, environment=check_out_release() | environment)


def time_peer(*arguments):
    return time_command(sys.executable, peers.__file__, *arguments)


def compare_with_release(name, arguments, target):
    return name, time_texent(*arguments), RELEASE, time_release(*arguments), target


def time_per_image(function, images, **options):
    return time_call(lambda: [function(image) for image in images], **options).scale(
        1 / len(images)
    )


@register_case
def time_vbfd():
    windows = [scan[220:420, 220:420].copy() for scan in inputs.load_scans()[3::14]]
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    for name, images, radius, target in [
        ("200×200 Brodatz", windows, 10, 150),
        ("200×200 Brodatz", windows[::2], 20, 25),
        ("200×200 noise", [noise], 10, 50),
        ("32×32", [window[:32, :32].copy() for window in windows], 10, 50),
        ("512×512", [inputs.build_mosaic(512)], 10, 50),
    ]:
        cost = time_per_image(partial(texent.dilation_volumes, radius=radius), images)
        peer = time_per_image(partial(peers.compute_volumes, radius=radius), images, warm_up=False)
        yield f"`dilation_volumes`, r = {radius}, {name}", cost, "edt", peer, target
    directory = write_classes(2000, 128, 20)
    cost = time_texent("extract", directory, "-d", "vbfd", "-o", "f.csv")
    sample = [peers.read_grey(path) for path in sorted(directory.rglob("*.png"))[::200]]
    peer = time_per_image(peers.compute_volumes, sample, warm_up=False).scale(2000)
    yield "`extract -d vbfd`, 2,000 of 128×128", cost, "edt, scaled from 10", peer, 100


@register_case
def time_multiq():
    path = DATA_DIRECTORY / "brodatz/D9.gif"
    cost = time_call(lambda: texent.extract(path, "multiq", window=200, stride=8, runtime=NO_CACHE))
    peer = time_call(
        lambda: list(map(peers.compute_multiq, peers.cut_windows(peers.read_grey(path), 200, 8)))
    )
    yield "`extract` of multi-q, 200×200 windows at stride 8", cost, "NumPy loop", peer, 5
    for side in 32, 4096:
        image = inputs.build_mosaic(side)
        cost = time_call(partial(texent.tsallis, image, peers.Q), budget=0.3)
        peer = time_call(partial(peers.compute_multiq, image), budget=0.3)
        yield f"`tsallis`, one {side}×{side}", cost, "NumPy", peer, 2
    for count in 100, 10_000:
        directory = write_classes(count, 64, 10)
        arguments = "extract", directory, "-d", "multiq", "-o", "f.csv"
        name, cost = f"`extract -d multiq`, {count:,} of 64×64", time_texent(*arguments)
        yield f"{name}, cached", time_texent(*arguments, setup=None), "not cached", cost, None
        yield name, cost, "Pillow and NumPy", time_peer("extract_multiq", directory, "peer.csv"), 2
        yield name, cost, RELEASE, time_release(*arguments), 1


@register_case
def time_descriptors():
    images = inputs.load_colour_images(40)
    np.save("images.npy", images)
    script = (
        "import timeit, numpy, texent; x = list(numpy.load('images.npy')); d = texent.Describe();"
        "print(min(timeit.repeat(lambda: d.fit_transform(x), number=1, repeat=10)) / len(x))"
    )
    cost = time_call(lambda: texent.Describe().fit_transform(images)).scale(1 / len(images))
    output = subprocess.check_output(
        ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-c", script],
        env=os.environ | check_out_release(),
    )
    yield "`Describe('default')`, 128×128 colour", cost, RELEASE, Cost(float(output), 0), 2
    if importlib.util.find_spec("timm"):
        directory = write_classes(400, 128, 4)
        cost = time_texent("extract", directory, "-d", "pretrained", "-o", "f.npz")
        peer = time_command(
            sys.executable,
            peers.__file__,
            "embed_images",
            directory,
            environment={"OMP_NUM_THREADS": "2"},
        )
        yield "`extract -d pretrained`, 400 of 128×128", cost, "batched timm script", peer, 1


@register_case
def time_learning():
    small, large = write_classes(100, 128, 4), write_classes(2000, 128, 20)
    script = time_peer("fit_svm", small)
    yield (
        "`evaluate`, 100 of 128×128",
        time_texent("evaluate", small),
        "LBP and SVM script",
        script,
        2,
    )
    yield compare_with_release("`evaluate`, 100 of 128×128", ["evaluate", small], 1)
    for name, arguments in [
        ("2,000 of 128×128 in 20 classes", [large]),
        ("2,000 of 128×128 in 200 classes", [write_classes(2000, 128, 200)]),
        ("20,000 windows of 32×32", [write_classes(200, 320, 10), "--window", 32]),
    ]:
        yield compare_with_release(f"`evaluate`, {name}", ["evaluate", *arguments], 2)
    cost, peer = time_texent("train", large, "-o", "model"), time_peer("fit_svm", large, "svm")
    yield "`train`, 2,000 of 128×128", cost, "LBP and SVM script", peer, 2
    cost, peer = time_texent("predict", "model", small), time_peer("predict_svm", "svm", small)
    yield "`predict`, 100 of 128×128", cost, "LBP and SVM script", peer, 2


@register_case
def time_scaling():
    few, many = (
        time_texent("train", write_classes(4 * n, 32, n), "-o", "model") for n in (1000, 3000)
    )
    yield "`train`, 3,000 classes of 4", many, "4 × 1,000 classes", few.scale(4), 1
    few, many = (
        time_texent("evaluate", write_classes(n, 320, 10), "--window", 30) for n in (40, 440)
    )
    yield (
        "`evaluate`, 53,240 windows (at most 1,500 MB)",
        many,
        "11 × 4,840 windows",
        few.scale(11),
        1,
    )


@register_case
def time_maps():
    directory = write_classes(250, 128, 10)
    time_texent("train", directory, "-o", "model", budget=0.01)
    time_release("train", directory, "-o", "release-model")
    for side in 1280, 4096:
        Image.fromarray(inputs.build_mosaic(side)).save("map.png", compress_level=1)
        cost = time_texent("predict", "model", "map.png", "--map", "maps")
        peer = time_release("predict", "release-model", "map.png", "--map", "maps")
        yield f"`predict --map`, {side}×{side}", cost, RELEASE, peer, 4


@register_case
def time_notebook():
    """Run the call beside a live thread, as in a notebook, where texent cannot fork."""
    directory = write_classes(2000, 128, 20)
    script = (
        "import threading, texent;"
        "threading.Thread(target=threading.Event().wait, daemon=True).start();"
        f"texent.evaluate({str(directory)!r}, out=True)"
    )
    cost = time_command(sys.executable, "-c", script, setup=clear_outputs)
    name = "`texent.evaluate` in a notebook, 2,000 of 128×128"
    yield name, cost, "the command", time_texent("evaluate", directory), 1 / 1.15


@register_case
def time_analyses():
    for count, class_count in (100, 4), (2000, 20):
        directory, size = write_classes(count, 128, class_count), f"{count:,} of 128×128"
        plain = time_texent("evaluate", directory)
        for flag, target in ("--explain", 1 / 3), ("--robustness", None):
            yield (
                f"`evaluate {flag}`, {size}",
                time_texent("evaluate", directory, flag),
                "`evaluate`",
                plain,
                target,
            )
        cost = time_texent("evaluate", directory, "--groups", r"(class\d+/\d*)\d\.png")
        yield f"`evaluate --groups`, {size}", cost, "`evaluate`", plain, 1 / 1.1
        cost = time_texent("evaluate", inputs.write_regression_manifest(count))
        yield f"`evaluate` of a regression, {size}", cost, "`evaluate`", plain, 1 / 1.1
        time_texent("train", write_classes(200, 64, class_count), "-o", "model", budget=0.01)
        yield (
            f"`score`, {size}",
            time_texent("score", "model", directory),
            "`predict`",
            time_texent("predict", "model", directory),
            None,
        )
    for count in 6, 40:
        directory = inputs.write_annotated_scans(count)
        cost = time_texent("evaluate", directory, "--regions", directory)
        tiles = time_texent("evaluate", write_classes(4 * count, 256, 2), "--window", 64)
        yield (
            f"`evaluate --regions`, {4 * count} of 256×256",
            cost,
            "the same as files",
            tiles,
            1 / 1.1,
        )
    for count in (4, 40) if importlib.util.find_spec("nibabel") else ():
        volumes, slices = (time_texent("evaluate", root) for root in inputs.write_volumes(count))
        yield (
            f"`evaluate`, {count} NIfTI volumes of 25 slices",
            volumes,
            "the same as PNG",
            slices,
            1 / 1.1,
        )


@register_case
def time_start():
    yield compare_with_release("`texent --help`", ["--help"], 1)


@register_case
def time_papers():
    """Run the papers' configs from the bundled measurements."""
    costs = [
        time_texent("run", name, environment={"TEXENT_DATA": "absent"}) for name in PAPER_CONFIGS
    ]
    peer_costs = [time_release("run", name, TEXENT_DATA="absent") for name in PAPER_CONFIGS]
    yield "`run table2`", costs[0], RELEASE, peer_costs[0], 3
    total, peer_total = (
        Cost(sum(cost.seconds for cost in side), max(cost.megabytes for cost in side))
        for side in (costs, peer_costs)
    )
    yield "`make reproduce-all`", total, RELEASE, peer_total, 2


def print_coverage():
    from tests.benchmarks.coverage import measure_coverage

    print("\n| 95% interval | Coverage | Width | Uncorrected width |\n|---|--:|--:|--:|")
    for setting, coverage, width, uncorrected_width in measure_coverage():
        print(f"| {setting} | {coverage:.1f} | {width:.1f} | {uncorrected_width:.1f} |")


if __name__ == "__main__":
    selected = sys.argv[1:] or [*CASES, "coverage"]
    if not (DATA_DIRECTORY / "brodatz").is_dir() or not (DATA_DIRECTORY / "outex13").is_dir():
        sys.exit("The benchmarks need the Brodatz and Outex13 images: set TEXENT_DATA.")
    compileall.compile_dir(PACKAGE_DIRECTORY, quiet=1)  # as installing does
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(TEXENT_DATA=str(DATA_DIRECTORY), TEXENT_CACHE=f"{scratch}/cache")
        os.chdir(scratch)
        time_texent(
            "evaluate", write_classes(100, 128, 4), "-d", "default+vbfd", budget=0.01
        )  # compiles
        print(TABLE_HEADER)
        for name in filter(CASES.__contains__, selected):
            for comparison in CASES[name]():
                print(format_row(*comparison), flush=True)
    if "coverage" in selected:
        print_coverage()
