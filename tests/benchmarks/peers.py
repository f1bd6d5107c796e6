"""What a researcher would write without texent. `python peers.py NAME ARGUMENT...` runs one."""

import csv
import pickle
import sys
from pathlib import Path

import numpy as np
from PIL import Image

Q = np.arange(1, 21) / 10


def compute_multiq(window):
    counts = np.bincount(window.ravel(), minlength=256)
    p = counts[counts > 0] / window.size
    entropies = (1 - (p ** Q[:, None]).sum(axis=1)) / np.where(Q == 1, 1, Q - 1)
    entropies[Q == 1] = -(p * np.log(p)).sum()
    return entropies


def compute_volumes(image, radius=10):
    """Use a distance transform of only the occupied grey levels, which favours the peer."""
    import edt

    low, (height, width) = int(image.min()), image.shape
    space = np.ones(np.add((height, width, int(image.max()) - low + 1), 2 * radius), bool)
    y, x = np.indices(image.shape)
    space[y + radius, x + radius, image.astype(int) - low + radius] = False
    squared = edt.edtsq(space, parallel=1)
    return np.bincount(squared[squared <= radius**2].astype(int)).cumsum()


def compute_lbp(window):
    from skimage.feature import local_binary_pattern

    codes = ((r, local_binary_pattern(window, 8 * r, r, "nri_uniform")) for r in (1, 2, 3))
    counts = [np.bincount(c.astype(int).ravel(), None, 8 * r * (8 * r - 1) + 3) for r, c in codes]
    return np.concatenate(counts) / window.size


def read_grey(path):
    return np.array(Image.open(path).convert("L"))


def cut_windows(image, side, stride):
    rows, columns = (range(0, length - side + 1, stride) for length in image.shape)
    return (image[y : y + side, x : x + side] for y in rows for x in columns)


def extract_multiq(directory, out):
    with open(out, "w", newline="") as lines:
        rows = csv.writer(lines)
        for path in sorted(Path(directory).rglob("*.png")):
            rows.writerow([path, *compute_multiq(read_grey(path)).tolist()])


def fit_svm(directory, model=None):
    """Cross-validate an SVM on LBP histograms, or fit and save it."""
    from sklearn import model_selection, pipeline, preprocessing, svm

    paths = sorted(Path(directory).rglob("*.png"))
    x, y = [compute_lbp(read_grey(path)) for path in paths], [path.parent.name for path in paths]
    classifier = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC())
    if model:
        Path(model).write_bytes(pickle.dumps(classifier.fit(x, y)))
    else:
        model_selection.cross_val_score(classifier, x, y, cv=10)


def predict_svm(model, directory):
    images = map(read_grey, Path(directory).rglob("*.png"))
    pickle.loads(Path(model).read_bytes()).predict([compute_lbp(image.copy()) for image in images])


def embed_images(directory):
    """Compute the same DINOv2 features as texent, in batches of 32."""
    import timm
    import torch

    name = "vit_small_patch14_dinov2.lvd142m"
    model = timm.create_model(name, pretrained=True, dynamic_img_size=True).eval()
    transform = timm.data.create_transform(126, crop_pct=1, interpolation="bicubic")
    paths, features = sorted(Path(directory).rglob("*.png")), []
    with torch.inference_mode():
        for start in range(0, len(paths), 32):
            images = [transform(Image.open(path).convert("RGB")) for path in paths[start:][:32]]
            final, blocks = model.forward_intermediates(
                torch.stack(images), [2, 5, 8, 11], norm=True
            )
            features.append(torch.cat([*(block.mean((2, 3)) for block in blocks), final[:, 0]], 1))
    np.save("peer.npy", torch.cat(features))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
