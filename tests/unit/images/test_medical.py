"""DICOM, NIfTI and NRRD files."""

import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.images.support import DISC, REFERENCE, read_single_image, read_stack
from texent._utils.errors import TexentError
from texent.images.formats import has_image_content
from texent.images.metadata import serialize_metadata
from texent.images.readers import read_image_file

pydicom, nibabel, nrrd = (
    pytest.importorskip(name, reason="needs texent[medical]")
    for name in ("pydicom", "nibabel", "nrrd")
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

DICOM_SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
NIFTI_SAMPLES = Path(nibabel.__file__).parent / "tests/data"
VOLUME = np.stack([REFERENCE.astype(np.int16) + 100 * index for index in range(3)])
AFFINE = np.array([[-0.5, 0, 0, 10], [0, -0.7, 0, 20], [0, 0, 2, 30], [0, 0, 0, 1]])


def encode_dicom(pixels, photometric="MONOCHROME2", **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, photometric, 12)
    dataset.update(attributes)
    stream = io.BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def encode_nifti(volume, affine=AFFINE):
    return nibabel.Nifti1Image(volume.T, affine).to_bytes()


def encode_nrrd(volume, **header):
    stream = io.BytesIO()
    nrrd.write(stream, volume.T, header)
    return stream.getvalue()


def assert_equal_inside_mask(images, expected):
    for image, metadata in images:
        plane = expected[max(metadata.page - 1, 0)]
        plane = plane[..., 0] if plane.ndim > image.data.ndim else plane
        inside = ... if image.mask is None else image.mask
        assert_allclose(image.data[inside], plane[inside])


@pytest.mark.parametrize("path", sorted(DICOM_SAMPLES.glob("*.dcm")), ids=lambda path: path.name)
def test_pydicom_sample_matches_pydicom_or_is_rejected(path):
    try:
        dataset = pydicom.dcmread(path, force=True)
        expected = dataset.pixel_array
    except AttributeError, RuntimeError, ValueError, NotImplementedError:
        expected = None
    try:
        images = read_image_file(path.read_bytes())
    except TexentError:
        assert expected is None
        return
    assert images[0].image.shape == (dataset.Rows, dataset.Columns)
    if expected is not None:  # texent also decodes syntaxes for which pydicom needs a plug-in.
        is_palette = dataset.PhotometricInterpretation == "PALETTE COLOR"
        convert = (
            pydicom.pixels.apply_color_lut if is_palette else pydicom.pixels.apply_modality_lut
        )
        expected = convert(expected, dataset)
        assert_equal_inside_mask(images, expected if len(images) > 1 else [expected])


@pytest.mark.parametrize(
    ("name", "equivalent"),
    [
        ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm"),
        ("MR_small_jp2klossless.dcm", "MR_small.dcm"),
        ("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm"),
    ],
)
def test_lossless_dicom_matches_equivalent_file(name, equivalent):
    expected = pydicom.dcmread(DICOM_SAMPLES / equivalent).pixel_array
    assert_array_equal(read_single_image((DICOM_SAMPLES / name).read_bytes()).data, expected)


@pytest.mark.parametrize("path", sorted(NIFTI_SAMPLES.glob("*.nii*")), ids=lambda path: path.name)
def test_nibabel_sample_matches_nibabel_or_is_rejected(path):
    reference = nibabel.load(path)
    if isinstance(reference, nibabel.Cifti2Image):
        with pytest.raises(TexentError, match="CIFTI"):
            read_image_file(path.read_bytes())
        return
    expected = reference.get_fdata().T.reshape(-1, *reference.shape[1::-1])
    images = read_image_file(path.read_bytes())
    assert len(images) == np.isfinite(expected).any(axis=(1, 2)).sum()
    assert_equal_inside_mask(images, expected)


def test_dicom_frames_are_rescaled_and_inverted():
    stored = VOLUME.astype(np.uint16)
    data = encode_dicom(stored, RescaleSlope=2, RescaleIntercept=-1024)
    assert_array_equal(read_stack(data), 2 * VOLUME - 1024)
    assert_array_equal(read_stack(encode_dicom(4095 - stored, "MONOCHROME1")), VOLUME)
    scaling, group = pydicom.Dataset(), pydicom.Dataset()
    scaling.update({"RescaleSlope": 0.5, "RescaleIntercept": 1})
    group.PixelValueTransformationSequence = [scaling]
    data = encode_dicom(stored, SharedFunctionalGroupsSequence=[group])
    assert_array_equal(read_stack(data), VOLUME / 2 + 1)


def test_subject_groups_files_without_identifying_the_patient():
    def read_subject(identifier, study):
        attributes = {"PatientID": identifier, "PatientName": "Doe^Jo", "StudyInstanceUID": study}
        [(_, metadata)] = read_image_file(encode_dicom(VOLUME[0], **attributes))
        assert not any(text in serialize_metadata([metadata]) for text in (b"MRN", b"Doe"))
        return metadata.subject

    assert read_subject("MRN1", "1.1") == read_subject("MRN1", "1.2") != read_subject("MRN2", "1.1")
    for placeholder in "", "Anonymous", "000":
        assert read_subject(placeholder, "1.1") != read_subject(placeholder, "1.2")
    assert read_subject("", "") == ""


def test_dicom_is_detected_without_suffix(tmp_path):
    data = encode_dicom(VOLUME[0])
    for name, content in ("IM1", data), ("DICOMDIR", data), ("README", b"text" * 50):
        (tmp_path / name).write_bytes(content)
    assert [path.name for path in tmp_path.iterdir() if has_image_content(path)] == ["IM1"]


def test_volume_formats_give_the_same_slices():
    for data in encode_nifti(VOLUME), gzip.compress(encode_nifti(VOLUME)), encode_nrrd(VOLUME):
        assert_array_equal(read_stack(data), VOLUME)
    vectors = np.moveaxis(VOLUME, 0, 2)
    data = encode_nrrd(vectors, kinds=["vector", "domain", "domain"])
    assert_array_equal(read_single_image(data).data, vectors)


def test_mask_volume_must_have_the_same_geometry():
    masks = np.stack([0 * DISC, DISC, DISC]).astype(np.uint8)
    lps_geometry = {
        "space": "left-posterior-superior",
        "space origin": [-10, -20, 30],
        "space directions": np.diag([0.5, 0.7, 2]),
    }
    for mask in encode_nifti(masks), encode_nrrd(masks, **lps_geometry):
        images = read_image_file(encode_nifti(VOLUME), [mask])
        assert [(item.page, item.area) for _, item in images] == [(2, DISC.sum()), (3, DISC.sum())]
    assert len(read_stack(encode_nifti(np.stack([VOLUME] * 2)), encode_nifti(masks))) == 4
    for scale in [-1, 1, 1, 1], [1, 1, 2, 1]:
        with pytest.raises(TexentError, match="spacing"):
            read_image_file(encode_nifti(VOLUME), [encode_nifti(masks, AFFINE * scale)])


def test_dicom_geometry_matches_nifti_mask():
    data = encode_dicom(
        VOLUME[0],
        ImagePositionPatient=[-10, -20, 30],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[0.7, 0.5],
    )
    assert_array_equal(read_single_image(data, encode_nifti(DISC[None].astype("u1"))).mask, DISC)


def test_detached_nrrd_header_is_rejected():
    header = b"NRRD0004\ntype: uint8\ndimension: 2\nsizes: 2 2\nencoding: raw\ndata file: a.raw\n\n"
    with pytest.raises(TexentError, match="detached"):
        read_image_file(header)


def test_missing_extra_is_named(monkeypatch):
    data = encode_nifti(VOLUME)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(TexentError, match=r"texent\[medical\]"):
        read_image_file(data)
