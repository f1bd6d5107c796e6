import re
import runpy
import shlex
from pathlib import Path

from tests.support import ROOT, read_code_blocks, run_cli
from texent._utils import limits
from texent.datasets.dataset import Dataset
from texent.descriptors.base import list_members
from texent.descriptors.registry import DESCRIPTORS
from texent.experiments.loader import load_config
from texent.experiments.methods import parse_descriptor
from texent.experiments.paper_config import FigureConfig, PublishedResult, Sensitivity
from texent.experiments.parser import TOP_KEYS
from texent.images.image import GREY
from texent.images.windows import Sampling
from texent.learning.registry import CLASSIFIERS, TRANSFORMS
from texent.learning.splitters import Validation
from texent.model.migration import list_format_1_default_parts


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def test_tutorial_and_python_examples_run(capsys):
    for language, code in read_code_blocks("tutorial"):
        if language == "yaml":
            Path("radius.yaml").write_text(code)
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                run_cli(*shlex.split(line)[1:])
    assert capsys.readouterr().out.endswith("['grass']\n")
    for path in re.findall(r"`([\w-]+/[\w/-]+\.\w+)`", read_page("tutorial")):
        assert Path(path).is_file()
    variables = {}
    exec("\n".join(code for _, code in read_code_blocks("python")), variables)
    assert variables["results"].rows[0]["accuracy"] == 100


def test_config_reference_is_complete():
    text = read_page("config")
    Path("example.yaml").write_text(read_code_blocks("config")[0][1])
    assert len(load_config("example.yaml").rows) == 6
    methods = DESCRIPTORS.builtins | CLASSIFIERS.builtins | TRANSFORMS.builtins
    sections = Dataset, Sampling, Validation, FigureConfig, PublishedResult, Sensitivity
    keys = [key for settings in (*methods.values(), *sections) for key in settings.model_fields]
    assert [key for key in (*TOP_KEYS, *methods, *keys) if not re.search(rf"\b{key}\b", text)] == []
    for name in DESCRIPTORS.builtins.keys() - {"pretrained", "precomputed"}:
        count = sum(
            len(part.get_feature_names()) for part in parse_descriptor(name).expand_parts(GREY)
        )
        assert re.search(rf"\| `{name}` \|.*\| {count}\b", text), name


def test_changelog_config_lists_the_parts_of_the_first_default():
    [config] = re.findall(r"```yaml\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.DOTALL)
    Path("old.yaml").write_text(config)
    [candidate] = load_config("old.yaml").rows[0].trial.method.candidates
    expected = list(map(parse_descriptor, list_format_1_default_parts(True, {})))
    assert list_members(candidate.descriptor) == expected


def test_api_reference_is_current(capsys):
    runpy.run_path(str(ROOT / ".ci/api_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == read_page("api"), "Run `make docs`."


def test_every_limit_is_documented():
    for name, value in vars(limits).items():
        assert not name.isupper() or f"{value:,}" in read_page("limits"), name


def test_documentation_links_resolve():
    for path in *ROOT.glob("*.md"), *ROOT.glob("docs/*.md"):
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
            target = path.parent / (file or path.name)
            assert target.exists(), f"{path.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [heading.lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{path.name}: {file}#{anchor}"
