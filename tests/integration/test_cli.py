import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import texent
from tests.support import run_cli
from texent.cli.app import app


def test_every_command_has_an_example():
    commands = list(get_command(app).commands.values())
    commands += [sub for group in commands for sub in getattr(group, "commands", {}).values()]
    assert all(command.epilog.startswith("Example: ") for command in commands)
    assert "--install-completion" in run_cli("--help").stdout
    assert run_cli("--version").stdout == f"texent {texent.__version__}\n"


def test_errors_name_parameters_in_python_and_flags_on_the_command_line(directory):
    (directory / "fine/empty.png").touch()
    with pytest.raises(texent.TexentError, match="`skip_bad`") as error:
        texent.extract(directory, "bgs")
    assert "--" not in str(error.value)
    assert "--skip-bad" in run_cli("extract", directory, "-d", "bgs", status=1).stderr
    assert "--folds must" in run_cli("evaluate", directory, "--folds", 1, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("run bad.yaml", "bad.yaml"),
        ("extract absent", "absent"),
        ("extract . -o table.tif", "table.tif"),
        ("predict bad.yaml .", "bad.yaml"),
        ("score absent.texent .", "absent.texent"),
    ],
)
def test_error_names_the_file(arguments, name):
    Path("bad.yaml").write_text("dataset: brodatz\nclassifier: ldaa")
    error = run_cli(*arguments.split(), status=1).stderr
    assert error.startswith(f"Error: {name}") or f"/{name}: " in error
    assert "'.mat'" not in error


@pytest.mark.parametrize(("module", "expected"), [("torch", "False"), ("other", "True")])
def test_final_garbage_collection_is_skipped_only_without_torch(module, expected):
    script = (
        "import atexit, gc, sys; from texent.cli.app import main; "
        "count = gc.get_freeze_count(); "
        "atexit.register(lambda: print(gc.get_freeze_count() > count)); "
        f"sys.modules['{module}'] = sys; main()"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "--version"], text=True)
    assert output.split()[-1] == expected
