from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import scipy.io

import texent
from tests.support import create_texture, read_csv, run_cli


def test_every_format_holds_the_same_values(directory):
    command = "extract", directory, "-d", "multiq", "-d", "vbfd", "--window", 20, "-o", "f.csv"
    assert "measured 18 files" in run_cli(*command).stderr
    assert "measured 0 files" in run_cli(*command).stderr
    header, *rows = read_csv("f.csv")
    assert header[:5] == ["path", "label", "row", "column", "multiq_q0.1"]
    assert (len(header), len(rows)) == (4 + 20 + 86, 72)
    assert rows[1][:4] == ["coarse/0.png", "coarse", "0", "20"]
    table = texent.extract(directory, ["multiq", "vbfd"], window=20)
    for suffix in ["npz", "mat", "parquet"] * 2:
        table.save(f"f.{suffix}")
    npz, mat = np.load("f.npz"), scipy.io.loadmat("f.mat")
    parquet = pyarrow.parquet.read_table("f.parquet")
    for values in table.values, npz["features"], mat["features"], np.array(parquet.columns[4:]).T:
        np.testing.assert_array_equal(values, np.array(rows)[:, 4:].astype(float))
    assert parquet.column_names == header
    assert npz["label"][-1] == mat["label"][-1, 0][0] == "medium"


def test_groups_and_range_are_recorded(directory):
    run_cli("extract", directory, "-d", "bgs", "--groups", r"(\d)\.png", "-o", "f.csv")
    header, *rows = read_csv("f.csv")
    assert (header[4], [row[4] for row in rows]) == ("group", list("012345") * 3)
    texent.extract([create_texture(0).astype(np.uint16) << 4], "bgs", out="f.csv")
    assert [row[4] for row in read_csv("f.csv")] == ["range", "12-bit"]


@pytest.mark.parametrize("name", ["labels.csv", "data.npz", "data.parquet", "data.mat"])
def test_other_files_are_not_replaced(name, directory):
    Path(name).write_text("path,label\n")
    with pytest.raises(texent.TexentError, match="did not write"):
        texent.extract(directory, "bgs", out=name)
    assert Path(name).read_text() == "path,label\n"
