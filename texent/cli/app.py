"""The main commands. `Session.get_arguments` forwards their parameters to `texent.api`."""

import atexit
import gc
import io
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

import texent
from texent import api
from texent._utils.blas import BLAS_VARIABLES
from texent._utils.errors import format_count
from texent._utils.parallel import raise_mmap_threshold
from texent.cli import options
from texent.cli.data_commands import cache_app, data_app
from texent.cli.options import declare_option
from texent.cli.session import Session, open_session

if TYPE_CHECKING:
    from texent import Results

app = Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"texent {texent.__version__}")
        raise Exit


@app.callback()
def _accept_global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify textures, and estimate the accuracy without leaks."""


def _display_results(results: Results, session: Session) -> None:
    api.print_results(results, session.translate_parameters)
    message = f"Wrote {results.directory}{os.sep}report.html"
    if results.experiment.is_repeatable:
        message += f"; 'texent run {results.directory}{os.sep}config.yaml' repeats this"
    session.print_message(f"{message}.")


@app.command(epilog="Example: texent evaluate leaves --groups '(plant\\d+)'")
def evaluate(
    context: Context,
    folder: options.Source,
    descriptor: options.Descriptors = None,
    classifier: options.Classifiers = None,
    out: options.ResultsDirectory = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    regions: options.Regions = None,
    split: Annotated[
        str | None,
        declare_option(
            "grouped, leave-one-out, leave-one-group-out, spatial or given.  [default: chosen "
            "from the data]",
            metavar="NAME",
        ),
    ] = None,
    folds: Annotated[
        int | None, declare_option("Number of folds.  [default: 10]", metavar="N")
    ] = None,
    repeats: Annotated[
        int | None, declare_option("Number of repetitions with other folds.", metavar="N")
    ] = None,
    seed: Annotated[
        int | None, declare_option("Seed of the folds.  [default: 0]", metavar="N")
    ] = None,
    robustness: Annotated[
        bool,
        declare_option(
            "Also score under rotation, JPEG, blur, noise, zoom and gain.", "--robustness"
        ),
    ] = False,
    explain: Annotated[
        bool,
        declare_option("Add a learning curve and feature importances to the report.", "--explain"),
    ] = False,
    channels: options.Channels = None,
    invariant: options.Invariant = None,
    window: options.Window = None,
    stride: options.Stride = None,
    placement: options.Placement = None,
    whole: options.Whole = False,
    alpha: options.Alpha = None,
    mask_orientation: options.MaskOrientation = None,
    range: options.Range = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Cross-validate on labelled images. Repeat -d or -c to compare methods."""
    with open_session(context) as session:
        _display_results(api.evaluate(**session.get_arguments(out=out or True)), session)


@app.command(epilog="Example: texent train leaves -o leaves.texent")
def train(
    context: Context,
    folder: Annotated[
        Path, Argument(help="A directory of images, a manifest or a config.", metavar="PATH")
    ],
    out: Annotated[Path, declare_option("Model file to write.", "--out", "-o", metavar="MODEL")],
    descriptor: options.Descriptors = None,
    classifier: options.Classifiers = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    regions: options.Regions = None,
    channels: options.Channels = None,
    invariant: options.Invariant = None,
    window: options.Window = None,
    stride: options.Stride = None,
    placement: options.Placement = None,
    whole: options.Whole = False,
    alpha: options.Alpha = None,
    mask_orientation: options.MaskOrientation = None,
    range: options.Range = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Fit a model and save it."""
    with open_session(context) as session:
        model = api.train(**session.get_arguments())
        for message in *api.describe_model(model), f"Wrote {out}.":
            session.print_message(message)


@app.command(epilog="Example: texent predict leaves.texent new-leaves -o predictions.csv")
def predict(
    context: Context,
    model: options.ModelFile,
    images: Annotated[
        list[Path], Argument(help="Images, directories or manifests.", metavar="PATH...")
    ],
    out: Annotated[
        Path | None,
        declare_option("CSV file to write.  [default: stdout]", "--out", "-o", metavar="FILE"),
    ] = None,
    maps: Annotated[
        Path | None,
        declare_option("Also write a map of each image to this directory.", "--map", metavar="DIR"),
    ] = None,
    stride: Annotated[
        int | None,
        declare_option(
            "Distance between a map's windows.  [default: a quarter of their side]", metavar="N"
        ),
    ] = None,
    groups: Annotated[
        str | None,
        declare_option(
            "Regular expression whose first capture group in a path is the group ID. Each group "
            "gets one prediction.",
            metavar="REGEX",
        ),
    ] = None,
    false_alarm_rate: Annotated[
        float,
        Option(help="Largest fraction of images of known classes to flag as unknown.", metavar="P"),
    ] = 0.05,
    coverage: Annotated[
        float, Option(help="Coverage of a regression's prediction interval.", metavar="P")
    ] = 0.9,
    alpha: options.Alpha = None,
    mask_orientation: options.MaskOrientation = None,
    range: options.Range = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Apply a model to images, or map the classes within them."""
    with open_session(context) as session:
        predictions = api.predict(**session.get_arguments())
        if not out:
            sys.stdout.buffer.write(predictions.csv().encode())
        for note in predictions.notes:
            session.print_message(note)
        if predictions.unknown is not None:
            total = format_count(len(predictions.paths), "group" if groups else "image")
            session.print_message(
                f"Unknown (unlike every training class): {sum(predictions.unknown):,} of {total}."
            )
        for path in filter(None, [out, maps]):
            session.print_message(f"Wrote {path}.")


@app.command(epilog="Example: texent score leaves.texent next-week")
def score(
    context: Context,
    model: options.ModelFile,
    folder: options.Source,
    out: options.ResultsDirectory = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    regions: options.Regions = None,
    alpha: options.Alpha = None,
    mask_orientation: options.MaskOrientation = None,
    range: options.Range = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Score a saved model on new labelled images."""
    with open_session(context) as session:
        _display_results(api.score(**session.get_arguments(out=out or True)), session)


@app.command(epilog="Example: texent extract leaves -d multiq -d vbfd -o features.csv")
def extract(
    context: Context,
    folder: options.Source,
    descriptor: options.Descriptors = None,
    out: Annotated[
        Path | None,
        declare_option(
            "A .csv, .parquet, .npz or .mat file.  [default: CSV on stdout]",
            "--out",
            "-o",
            metavar="FILE",
        ),
    ] = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    regions: options.Regions = None,
    channels: options.Channels = None,
    invariant: options.Invariant = None,
    window: options.Window = None,
    stride: options.Stride = None,
    placement: options.Placement = None,
    whole: options.Whole = False,
    alpha: options.Alpha = None,
    mask_orientation: options.MaskOrientation = None,
    range: options.Range = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Write a row of features for each image, region or window."""
    with open_session(context) as session:
        table = api.extract(**session.get_arguments())
        for note in table.notes:
            session.print_message(note)
        if out:
            rows, features = (
                format_count(len(table.paths), "row"),
                format_count(len(table.names), "feature"),
            )
            session.print_message(f"Wrote {rows} of {features} to {out}.")
        else:
            table.write_csv(sys.stdout.buffer)


@app.command(epilog="Example: texent run table2 --set sampling.seed=1")
def run(
    context: Context,
    config: Annotated[
        str,
        Argument(
            help="A YAML file, or table1, table2, table3, fda-table1, fda-table2 or best.",
            metavar="CONFIG",
        ),
    ],
    out: options.ResultsDirectory = None,
    overrides: Annotated[
        list[str] | None,
        declare_option("Override a key of the config.", "--set", metavar="KEY=VALUE"),
    ] = None,
    from_pixels: Annotated[
        bool,
        declare_option("Require the images instead of the bundled measurements.", "--from-pixels"),
    ] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Run the experiment that a config describes."""
    with open_session(context) as session:
        arguments = session.get_arguments(out=out or True, overrides=overrides or ())
        _display_results(api.run(**arguments), session)


@app.command(epilog="Example: texent summary results/table1 results/table2")
def summary(
    context: Context,
    directories: Annotated[
        list[Path], Argument(help="Output directories of runs, with one parent.", metavar="DIR...")
    ],
) -> None:
    """Collect runs' tables and headline figures in a README.md beside them."""
    with open_session(context) as session:
        session.print_message(f"Wrote {api.write_summary(directories)}.")


@app.command(epilog="Example: texent schema > texent.schema.json")
def schema(context: Context) -> None:
    """Print the JSON Schema of a config, for editors."""
    with open_session(context):
        print(json.dumps(api.build_config_schema(), indent=1))


app.add_typer(data_app, name="data")
app.add_typer(cache_app, name="cache")


def _skip_final_collection() -> None:
    # Without a collection, PyTorch's extension modules report their objects as leaks on stderr.
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    """Configure this process, which texent owns, and run the command."""
    os.environ.update(dict.fromkeys(BLAS_VARIABLES, "1"))  # before NumPy starts a thread pool
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Scanning for them is slow.
    raise_mmap_threshold()
    # Cycle collection during imports and at exit would take much of a short run.
    gc.set_threshold(50_000, 100)
    atexit.register(_skip_final_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="texent")
