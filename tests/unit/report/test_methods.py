"""The methods paragraph states what was run, and cites only that."""

import re

import pytest
from sklearn.tree import DecisionTreeClassifier

import texent
from tests.unit.report.runs import evaluate_classes, evaluate_targets
from texent.descriptors.registry import DESCRIPTORS
from texent.learning.registry import CLASSIFIERS, TRANSFORMS
from texent.report import references
from texent.report.methods import _DESCRIPTIONS, build_methods_section


def get_cited_keys(section):
    assert all(reference.to_citation() in section.text for reference in section.references)
    return set(re.findall(r"@article\{(\w+),", section.to_bibtex()))


def test_paragraph_follows_the_run(directory):
    descriptors = ["multiq: {q: '1,2'}", "lbp: {scale: [1, 2]}"]
    results = texent.evaluate(directory, descriptors, "knn: {k: 3}", window=20, folds=3, jobs=1)
    section = build_methods_section(results)
    for value in "18 images", "3 classes", "72 windows", "20×20", "q = 1,2", "k = 3", "3-fold":
        assert value in section.text
    assert "scale in 1, 2" in section.text
    assert f"texent {results.provenance['versions']['texent']}" in section.text
    assert get_cited_keys(section) == {
        *("fabbri2011", "ojala2002", "wilson1927", "korn1998", "bates2024", "nadeau2003"),
        "holm1979",
    }


def test_user_methods_are_named_as_such():
    section = build_methods_section(
        evaluate_classes(classifier=DecisionTreeClassifier(max_depth=2), title="*a*")
    )
    assert "user-supplied function compute_moments" in section.text
    assert "user-supplied estimator DecisionTreeClassifier (max_depth = 2)" in section.text
    assert get_cited_keys(section) == {"wilson1927", "korn1998", "bates2024"}
    assert r"\*a\*" in section.to_markdown()


def test_regression_cites_no_binomial_interval():
    assert get_cited_keys(build_methods_section(evaluate_targets())) == {"bates2024"}


def test_every_classifier_and_transform_has_a_description():
    required = {*CLASSIFIERS.builtins, *TRANSFORMS.builtins}
    assert required <= set(_DESCRIPTIONS) <= {*required, *DESCRIPTORS.builtins}


@pytest.mark.parametrize("name", [n for n in vars(references) if n.isupper() and n[0] != "_"])
def test_bibtex_is_ascii_with_balanced_braces(name):
    entry = getattr(references, name).to_bibtex()
    assert entry.isascii() and entry.count("{") == entry.count("}")
