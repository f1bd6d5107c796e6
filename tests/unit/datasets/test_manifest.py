"""Manifests as spreadsheets save them."""

import zipfile

import numpy as np
import pytest

from tests.support import save_image
from tests.unit.datasets.support import build_index, list_rows, write_images
from texent._utils.errors import TexentError
from texent._utils.text import format_csv
from texent.datasets.geometry import compute_bounds
from texent.datasets.labels import require_labels
from texent.datasets.tabular import decode_text, parse_numbers

CLEAN = "path,label,group,split\na/1.png,007,g1,train\nb/1.png,é,g2,test\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("/", "\\"),
        CLEAN.replace(",", "\t").replace("train", "TRAIN"),
        "sep=;\n" + CLEAN.replace(",", " ; "),
        "My leaves, 2026,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        '"Split","Class","File name",Note,Groups\ntrain,007,a/1.png,"x, y",g1\ntest,é,b/1.png,,g2',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_manifest_variants_equal_clean_file(text, encoding, tmp_path):
    (tmp_path / "m.csv").write_bytes(text.encode(encoding))
    assert list_rows(tmp_path / "m.csv") == [
        ("a/1.png", "007", "g1", "train"),
        ("b/1.png", "é", "g2", "test"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.png,x\n", "no header row"),
        (b"path,group\na.png,\n", "line 2: the group is empty"),
        (b"path,label\na.png,x,y\n", "line 2: has more cells"),
        (b"path,label\na.png,x\na.png,y\n", "line 3: a.png is listed earlier"),
        (b"path,label\na.png,Oak\nb.png,oak\n", "differ only in case"),
        (b"path,split\na.png,trian\n", "Did you mean 'train'"),
        (b"path,label\na.png,\x81\n", "CSV UTF-8"),
        (b"path,target\na.png,1\nb.png,\n", "line 3: the target is empty"),
        (b"path,target\na.png,nan\n", "line 2: the target 'nan'"),
        (b"path,target\na.png,3 mm\n", "line 2: the target '3 mm'"),
        (b'path,target\na.png,"1,234"\n', "line 2: .*ambiguous"),
        (b"path;target\na.png;1,5\nb.png;1.234\n", "line 3: .*decimal comma"),
        (b"path,a,b\n1.png,1,0\n2.png,0,1\n3.png,1,1\n", "line 4: .*several label columns"),
        (b"path,x,y,w,h\na.png,1,1,-4,4\n", "line 2: .*negative size"),
        (b"PK\x03\x04", "not a valid .xlsx"),
    ],
)
def test_invalid_manifest_is_rejected(content, cause, tmp_path):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(TexentError, match=rf"m\.csv: .*{cause}"):
        list_rows(tmp_path / "m.csv")


def write_manifest(directory, text):
    (directory / "m.csv").write_text(text)
    return directory / "m.csv"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_short_accented_text_decodes_exactly(encoding):
    rng = np.random.default_rng(0)
    for _ in range(50):
        words = rng.choice(["é", "chêne", "Größe", "niño", "€", "œil", "µm", "Å", "5°"], 2)
        text = f"path,label\n{words[0]}.png,{words[1]}"
        assert decode_text(text.encode(encoding)) == text


def test_workbook_equals_csv(tmp_path):
    rows = (
        '<row r="2"><c r="A2" t="str"><v>path</v></c><c r="B2" t="str"><v>label</v></c></row>'
        '<row r="3"><c r="A3" t="str"><v>é.png</v></c><c r="B3"><v>7</v></c></row>'
    )
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    relationship = '<Relationships><Relationship Id="r" Type="{}" Target="{}"/></Relationships>'
    members = {
        "_rels/.rels": relationship.format(f"{schema}/officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": relationship.format(
            f"{schema}/worksheet", "worksheets/1.xml"
        ),
        "xl/workbook.xml": (
            f'<workbook xmlns:r="{schema}"><sheets><sheet name="s" r:id="r"/></sheets></workbook>'
        ),
        "xl/worksheets/1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(tmp_path / "m.xlsx", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert list_rows(tmp_path / "m.xlsx") == [("é.png", "7", "", "")]


@pytest.mark.parametrize("prefix", ["", "train_images/"])
def test_ids_resolve_to_files(prefix, tmp_path):
    write_images(tmp_path, f"{prefix}t.1.png", f"{prefix}t2.jpg")
    path = write_manifest(tmp_path, "image_id,label\nt.1,a\nt2,b\n")
    assert [row[0] for row in list_rows(path)] == [f"{prefix}t.1.png", f"{prefix}t2.jpg"]
    write_images(tmp_path, f"{prefix}t2.png")
    with pytest.raises(TexentError, match="'t2' could be any"):
        list_rows(path)


def test_one_hot_columns_are_labels(tmp_path):
    path = write_manifest(tmp_path, "filename, oak, elm, age\n1.png, 0, 1, 3\n2.png, 1, 0, 1\n")
    assert [row[1] for row in list_rows(path)] == ["elm", "oak"]


def test_escaped_formulas_are_restored(tmp_path):
    rows = [["path", "label"], ["-a.png", "=x"], ["b.png", "'quoted"]]
    path = write_manifest(tmp_path, format_csv(rows))
    assert [list(row[:2]) for row in list_rows(path)] == rows[1:]


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1.5", "−2e3", "1,234.5", "1,234"], ",", [1.5, -2000, 1234.5, 1234]),
        (["1,5", "1,234", "1.234,5", "1 234,5", "7"], ",", [1.5, 1.234, 1234.5, 1234.5, 7]),
        (["1,234"], ";", [1.234]),
    ],
)
def test_numbers_share_one_decimal_separator(cells, delimiter, expected):
    assert list(parse_numbers("x", dict(enumerate(cells)), delimiter).values()) == expected


def test_decimal_labels_require_target_column(tmp_path):
    rows = "".join(f"{n}.png,{n + 0.25}\n" for n in range(24))
    with pytest.raises(TexentError, match="'target'"):
        require_labels(build_index(write_manifest(tmp_path, "path,label\n" + rows)))
    index = build_index(write_manifest(tmp_path, "path,target\n" + rows))
    require_labels(index)
    assert [source.target for source in index.sources] == [n + 0.25 for n in range(24)]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,xmin,ymin,xmax,ymax\na.png,y,20,10,30,40\na.png,x,2,1,8,9",
        "path,label,x,y,width,height\na.png,y,20,10,10,30\na.png,x,2,1,6,8",
        "path,label,mask\na.png,y,y.png\na.png,x,x.png",
    ],
)
def test_rows_of_one_image_are_regions(text, tmp_path):
    for label, window in ("x", np.s_[1:9, 2:8]), ("y", np.s_[10:40, 20:30]):
        mask = np.zeros((40, 40), np.uint8)
        mask[window] = 255
        save_image(tmp_path / f"{label}.png", mask)
    [source] = build_index(write_manifest(tmp_path, text)).sources
    assert source.masks == ()
    assert [(region.label, compute_bounds(region.runs)) for region in source.regions] == [
        ("x", (1, 2, 9, 8)),
        ("y", (10, 20, 40, 30)),
    ]


def test_kind_of_space_does_not_distinguish_labels_or_groups(tmp_path):
    text = "path,label,group\na.png,red oak,tree 1\nb.png,red\u00a0oak,tree  1\n"
    (tmp_path / "m.csv").write_text(text, "utf-8")
    assert {row[1:3] for row in list_rows(tmp_path / "m.csv")} == {("red oak", "tree 1")}


def test_group_column_must_not_split_a_patient(tmp_path):
    text = "path,label,group,Patient ID\n1.png,a,control,p1\n2.png,a,treated,{}\n"
    (tmp_path / "m.csv").write_text(text.format("p2"))
    assert [row[2] for row in list_rows(tmp_path / "m.csv")] == ["control", "treated"]
    (tmp_path / "m.csv").write_text(text.format("p1"))
    with pytest.raises(TexentError, match="line 3: its Patient ID"):
        list_rows(tmp_path / "m.csv")


def test_mask_suffix_may_be_omitted(tmp_path):
    for name in "images/1.png", "masks/1.tif":
        save_image(tmp_path / name, np.ones((8, 8), np.uint8))
    (tmp_path / "m.csv").write_text("path,label,mask\nimages/1,a,masks/1\n")
    [source] = build_index(tmp_path / "m.csv").sources
    assert source.masks == (str(tmp_path / "masks/1.tif"),)


def test_patient_column_outranks_specimen_column(tmp_path):
    (tmp_path / "m.csv").write_text("Specimen,Patient,path\ns1,p1,a.png\ns2,p1,b.png\n")
    assert [row[2] for row in list_rows(tmp_path / "m.csv")] == ["p1", "p1"]
