"""Runs a how-to page in this process, and reads the tables that it writes."""

import csv
import re
import shlex
from pathlib import Path

from tests.support import ROOT, read_code_blocks, run_cli


def run_page(name):
    """Run every block, check that the files it names exist, and return the Python variables."""
    text, variables = (ROOT / "docs" / f"{name}.md").read_text("utf-8"), {}
    for language, code in read_code_blocks(name):
        if language == "python":
            exec(code, variables)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            assert (language, program) == ("sh", "texent")
            run_cli(*arguments)
    paths = re.findall(r"`([\w-]+/[\w/-]+\.\w+)`", text)
    assert paths and [path for path in paths if not Path(path).is_file()] == []
    return variables


def read_table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))
