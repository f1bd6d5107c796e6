"""Helpers that write and index small data sets."""

from tests.support import create_texture, save_image
from texent.datasets.dataset import Dataset


def write_images(root, *names):
    for seed, name in enumerate(names):
        save_image(root / name, create_texture(seed), format="png")


def build_index(path, **options):
    return Dataset(path=str(path), **options).build_index()


def list_rows(path, **options):
    return [(s.name, s.label, s.group, s.split) for s in build_index(path, **options).sources]
