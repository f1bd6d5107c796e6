from pathlib import Path

import numpy as np
import pytest

import texent
from tests.support import write_classes
from texent import TexentError
from texent.descriptors.precomputed import Precomputed

SIMILAR_CLASSES = {"a": 1.0, "b": 1.01, "c": 1.02}


def build_precomputed_entry(path):
    return {"precomputed": {"path": str(path)}}


def drop_label(row):
    return {key: value for key, value in row.items() if key != "descriptor"}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
@pytest.mark.parametrize("window", [None, 20])
def test_extracted_table_scores_exactly_as_its_descriptor(suffix, window):
    directory = write_classes(Path("images"), SIMILAR_CLASSES)
    texent.extract(directory, "multiq", out=f"table.{suffix}", window=window, groups=r"(\d)\.")
    direct, read = (
        texent.evaluate(directory, descriptor, window=window).rows[0]
        for descriptor in ("multiq", build_precomputed_entry(f"table.{suffix}"))
    )
    assert direct["accuracy"] < 100
    assert drop_label(read) == drop_label(direct)


@pytest.mark.parametrize("heading", ["class", "Class ID", "y", "patient_id", "Unnamed: 0"])
def test_label_or_identifier_column_is_no_feature(heading):
    Path("table.csv").write_text(f"path,{heading},contrast\na.png,0,1.5\nb.png,1,2.5\n")
    assert Precomputed(path="table.csv").table.names == ["contrast"]


def test_table_of_another_program_is_joined_on_path(directory):
    paths = sorted(directory.rglob("*.png"), reverse=True)
    lines = [f'{i};{path};"{path.stem},5";text' for i, path in enumerate(paths)]
    Path("table.csv").write_text("\n".join(["My features", ";Path;size;comment", *lines]))
    table = texent.extract(directory, build_precomputed_entry("table.csv"))
    assert table.names == ["size"]
    np.testing.assert_array_equal(table.values[:, 0], np.tile(np.arange(6) + 0.5, 3))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda lines: lines[:-1], "no row for medium/5.png"),
        (lambda lines: [*lines, lines[-1]], "several rows for medium/5.png"),
        (lambda lines: [*lines[:-1], "medium/5.png,medium,0,0,"], "not a number"),
        (lambda lines: [line.rpartition(",")[0] for line in lines], "no numeric column"),
    ],
)
def test_invalid_table_is_rejected(edit, cause, directory):
    texent.extract(directory, "bgs", out="table.csv")
    Path("table.csv").write_text("\n".join(edit(Path("table.csv").read_text().splitlines())))
    with pytest.raises(TexentError, match=rf"table\.csv: .*{cause}"):
        texent.evaluate(directory, build_precomputed_entry("table.csv"))


@pytest.mark.parametrize("missing", ["", "NaN", "NA"])
def test_mostly_missing_feature_is_not_dropped_as_text(missing):
    Path("table.csv").write_text(f"path,x,y\na,1,1\nb,2,{missing}\nc,3,{missing}\n")
    with pytest.raises(TexentError, match=f"column y of b is '{missing}'"):
        _ = Precomputed(path="table.csv").table


def test_text_and_empty_columns_are_ignored():
    Path("table.csv").write_text("path,row,column,x,blank,id\na,A,1,1,,7\nb,B,1,2,,q\nc,C,1,3,,r\n")
    table = Precomputed(path="table.csv").table
    assert (table.names, table.corners) == (["x"], None)


def test_table_of_windows_requires_the_same_windows(directory):
    texent.extract(directory, "bgs", out="table.csv", window=20)
    with pytest.raises(TexentError, match="`window`"):
        texent.evaluate(directory, build_precomputed_entry("table.csv"))


def test_table_extracted_with_a_stride_names_its_placement(directory):
    sampling, entry = {"window": 20, "stride": 15}, build_precomputed_entry("table.csv")
    texent.extract(directory, "bgs", out="table.csv", **sampling)
    with pytest.raises(TexentError, match="`placement='stride'`"):
        texent.evaluate(directory, entry, **sampling)
    assert texent.evaluate(directory, entry, placement="stride", **sampling).rows[0]["n"] == 18 * 4


def test_matlab_table_is_rejected_with_the_supported_formats(directory):
    texent.extract(directory, "bgs", out="table.mat")
    with pytest.raises(TexentError, match=r"\.csv, \.parquet or \.npz"):
        texent.evaluate(directory, build_precomputed_entry("table.mat"))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"features": np.ones(2)}, "features has shape"),
        ({"features": np.ones((1, 2))}, "features has shape"),
        ({"features": np.ones((3, 2))}, "features has shape"),
        ({"embedding": np.ones((2, 3))}, "embedding has shape"),
        ({"size": np.ones(2), "seed": 3}, "seed has shape"),
        ({"features": np.ones((2, 2)), "names": ["a", "a"]}, "several columns"),
    ],
)
def test_npz_with_inconsistent_arrays_is_rejected(arrays, cause):
    np.savez("table.npz", path=["a.png", "b.png"], **arrays)
    with pytest.raises(TexentError, match=rf"table\.npz: .*{cause}"):
        _ = Precomputed(path="table.npz").table
