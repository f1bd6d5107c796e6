"""Names of the per-pixel maps of the default descriptor, in the order of the kernels' output."""

import numpy as np

type Taps = tuple[np.float32, ...]  # a tuple's length is a compile-time constant: loops unroll
type JetTaps = tuple[Taps, Taps, Taps]  # derivative orders 0, 1 and 2

PADDING = 4
TEXTURE_MAPS = (
    "gradient",
    "anisotropy",
    "twist",
    "along_gradient",
    "across_gradient",
    "max_curvature_pos",
    "max_curvature_neg",
    "min_curvature_pos",
    "min_curvature_neg",
    "coarse_gradient",
    "coarse_laplacian_pos",
    "coarse_laplacian_neg",
    "coarse_anisotropy",
    "gradient_turn",
    "gradient_reversal",
    "level",
)
# Each field takes two maps: the cosine and the sine component.
ORIENTATION_FIELDS = ("gradient", "hessian", "coarse_gradient", "coarse_hessian", "polarity")
BAND_MAPS = ("level", "gradient", "laplacian_pos", "laplacian_neg", "dx", "dy", "laplacian")
