"""DICOM, NIfTI and NRRD files, from the command line to the outputs."""

import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import texent
from tests.integration.how_to import read_table, run_page
from tests.support import create_texture, read_csv, read_files, run_cli
from tests.unit.images.test_medical import AFFINE, encode_dicom, encode_nifti, encode_nrrd, nibabel

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


def test_how_to_page_uses_every_tumour_slice():
    run_page("medical")
    volumes = [f"{'coarse' if i < 4 else 'fine'}/case{i}.nii.gz" for i in range(8)]
    slices = {f"{volume}#{number}" for volume in volumes for number in range(3, 10)}
    evaluated = read_table("texent-results/scans/predictions.csv")
    assert {row["path"] for row in evaluated} == slices
    assert len({(row["path"].partition("#")[0], row["fold"]) for row in evaluated}) == 8
    assert {row["path"] for row in read_table("features.csv")} == slices
    training = texent.load_model("tumours.texent").training
    assert (training["images"], training["groups"]) == (56, 8)
    expected = [f"new/case8.nii.gz#{number}" for number in range(3, 10)]
    assert [row["path"] for row in read_table("slices.csv")] == expected
    assert [(r["group"], r["predicted"]) for r in read_table("cases.csv")] == [("case8", "coarse")]
    mask = nibabel.load("new/case8_mask.nii.gz").get_fdata().T > 0
    for number in range(3, 10):
        labels = np.asarray(PIL.Image.open(f"maps/case8-{number}-classes.png"))
        assert np.array_equal(labels < 2, mask[number - 1])


def test_patient_forms_one_group_and_stays_anonymous():
    patients = {}
    for index in range(18):
        patient, label = index % 6, ("coarse", "fine")[index % 2]
        pixels = create_texture(index, (2.5, 0.4)[index % 2], (24, 24)).astype(np.uint16) * 8
        content = encode_dicom(pixels, PatientID=f"MRN7731{patient}", PatientName="Quixote^Alonso")
        name = f"{label}/IM{index:04}{'.dcm' if index % 4 else ''}"
        write_file(f"scans/{name}", content)
        patients[name] = patient
    commands = [
        "evaluate scans -d multiq -o out/run",
        "extract scans -d multiq -o out/features.csv",
        "train scans -d multiq -o out/model",
        "predict out/model scans/fine/IM0001.dcm --map out/maps",
    ]
    outputs = [run_cli(*command.split()).output.encode() for command in commands]
    folds = {(patients[row["path"]], row["fold"]) for row in read_table("out/run/predictions.csv")}
    groups = {(patients[row["path"]], row["group"]) for row in read_table("out/features.csv")}
    assert len(folds) == len(groups) == len({group for _, group in groups}) == 6
    with zipfile.ZipFile("out/model") as archive:
        outputs += map(archive.read, archive.namelist())
    for content in *outputs, *read_files(Path()).values():
        is_input = content[128:132] == b"DICM"  # The other files include the cache.
        assert (b"MRN7731" in content) == (b"Quixote" in content) == is_input


VOLUME = np.stack([create_texture(index).astype(np.int16) for index in range(3)])
MASK = np.pad(np.ones((3, 30, 30), np.uint8), ((0, 0), (5, 5), (5, 5)))


def test_nrrd_slices_form_one_group():
    write_file("scans/a.nrrd", encode_nrrd(VOLUME))
    write_file("scans/b.nrrd", encode_nrrd(VOLUME[:, ::-1] + 1))
    run_cli("extract", "scans", "-d", "multiq", "-o", "features.csv")
    groups = [row["group"] for row in read_table("features.csv")]
    assert groups == [groups[0]] * 3 + [groups[3]] * 3 and groups[0] != groups[3]


@pytest.mark.parametrize(
    ("mask", "affine"),
    [(MASK[:, 1:], AFFINE), (MASK[:2], AFFINE), (MASK, AFFINE @ np.diag([2, 2, 1, 1]))],
    ids=["shape", "slices", "spacing"],
)
def test_mask_of_other_geometry_error_names_file(mask, affine):
    write_file("scans/a.nii", encode_nifti(VOLUME))
    write_file("scans/a_mask.nii", encode_nifti(mask, affine))
    assert "a.nii" in run_cli("extract", "scans", "-d", "multiq", status=1).stderr


def test_modalities_with_one_mask_form_a_group(tmp_path):
    for case in range(2):
        for index, modality in enumerate(["flair", "t1"]):
            volume = create_texture([case, index], shape=(40, 40, 1))
            nibabel.Nifti1Image(volume, np.eye(4)).to_filename(tmp_path / f"p{case}_{modality}.nii")
        mask = np.pad(np.ones((20, 20, 1), np.uint8), ((10, 10), (10, 10), (0, 0)))
        nibabel.Nifti1Image(mask, np.eye(4)).to_filename(tmp_path / f"p{case}_seg.nii")
    run_cli("extract", tmp_path, "-d", "multiq", "-o", tmp_path / "features.csv")
    header, *rows = read_csv(tmp_path / "features.csv")
    groups = [row[header.index("group")] for row in rows]
    assert groups == ["p0_flair.nii"] * 2 + ["p1_flair.nii"] * 2


def write_label_volume(directory, affine=AFFINE, slice_count=4):
    """Write a scan whose second slice has the labels 1 and 2, and whose third has 2 in 1's box."""
    volume = create_texture(0, shape=(40, 40, 4))
    labels = np.zeros((40, 40, slice_count), np.uint8)
    labels[2:18, 4:20, 1], labels[20:36, 4:20, 1], labels[2:18, 4:20, 2] = 1, 2, 2
    nibabel.Nifti1Image(volume, AFFINE).to_filename(directory / "a.nii")
    nibabel.Nifti1Image(labels, affine).to_filename(directory / "a_seg.nii")
    return volume


def test_label_volume_gives_the_regions_of_each_slice(tmp_path):
    volume = write_label_volume(tmp_path)
    output = tmp_path / "features.csv"
    result = run_cli("extract", tmp_path, "--regions", tmp_path, "-d", "multiq", "-o", output)
    header, *rows = read_csv(output)
    names = ["a.nii#2#region1", "a.nii#2#region2", "a.nii#3#region3"]
    assert [row[:2] for row in rows] == [list(pair) for pair in zip(names, "122", strict=True)]
    crops = [volume[2:18, 4:20, 1].T, volume[20:36, 4:20, 1].T, volume[2:18, 4:20, 2].T]
    features = np.array([row[header.index("multiq_q0.1") :] for row in rows], float)
    np.testing.assert_allclose(features, texent.Describe("multiq").fit_transform(crops))
    assert "2 slices" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"affine": np.eye(4)}, "has another origin"), ({"slice_count": 3}, "has 3 pages")],
)
def test_label_volume_of_another_geometry_is_rejected(options, cause, tmp_path):
    write_label_volume(tmp_path, **options)
    with pytest.raises(texent.TexentError, match=f"a.nii: its annotation {cause}"):
        texent.extract(tmp_path, "multiq", regions=str(tmp_path))
