"""The `data` and `cache` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from texent import api
from texent.cli import options
from texent.cli.session import open_session

data_app = Typer(
    help="List, fetch, import and verify the benchmark images.",
    epilog="Example: texent data list",
    no_args_is_help=True,
)
cache_app = Typer(
    help="Inspect or clear the cache of measurements.",
    epilog="Example: texent cache info",
    no_args_is_help=True,
)
Name = Annotated[str, Argument(help="A name from 'texent data list'.", metavar="NAME")]


@data_app.command("list", epilog="Example: TEXENT_DATA=~/textures texent data list")
def list_data(context: Context) -> None:
    """Show which data sets are installed."""
    with open_session(context):
        directory, benchmarks = api.describe_benchmarks()
        print(f"In {directory} (set TEXENT_DATA to change):")
        for name, image_count, state, credit in benchmarks:
            print(f"  {name:8} {image_count:5} images  {state:16} {credit}")


@data_app.command("fetch", epilog="Example: texent data fetch brodatz")
def fetch_data(
    context: Context,
    name: Name,
    url: Annotated[
        str | None, Option(help="URL of a mirror: an archive, or a pattern with {name} per file.")
    ] = None,
) -> None:
    """Download a data set and verify it."""
    with open_session(context) as session:
        print(f"Installed in {api.fetch_benchmark(name, url, session.runtime)}.")


@data_app.command("import", epilog="Example: texent data import outex13 Outex_TC_00013.tar.gz")
def import_data(
    context: Context,
    name: Name,
    path: Annotated[
        Path,
        Argument(help="A directory, zip or tar archive, with any file names.", metavar="PATH"),
    ],
) -> None:
    """Install a data set from a local copy."""
    with open_session(context) as session:
        print(f"Installed in {api.import_benchmark(name, path, session.runtime)}.")


@data_app.command("verify", epilog="Example: texent data verify brodatz")
def verify_data(
    context: Context,
    names: Annotated[
        list[str] | None, Argument(help="Data sets; by default all installed.", metavar="[NAME...]")
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Compare every image's pixels with the catalogue."""
    with open_session(context) as session:
        for name, count in api.verify_benchmarks(names or [], jobs, session.runtime).items():
            print(f"{name}: all {count:,} images are valid.")


@cache_app.command("info", epilog="Example: texent cache info")
def describe_cache(context: Context) -> None:
    """Show the cache's location and size."""
    with open_session(context):
        path, entry_count, size = api.describe_cache()
        print(
            f"{path}: {entry_count:,} entries, {size / 1e6:.1f} MB (set TEXENT_CACHE to move it)."
        )


@cache_app.command("clear", epilog="Example: texent cache clear")
def clear_cache(context: Context) -> None:
    """Delete the cache. Later runs measure again."""
    with open_session(context):
        print(f"Cleared {api.clear_cache()}.")
