import numpy as np


def create_edge_case_image(seed):
    generator = np.random.default_rng(seed)
    shape = generator.integers(1, 22, 2)
    return [
        generator.integers(0, 256, shape, np.uint8),
        generator.integers(0, 2, shape, np.uint8) * 255,
        np.full(shape, generator.choice([0, 255]), np.uint8),
        generator.integers(0, 256, (1, 1), np.uint8),
        generator.integers(100, 140, 2 * shape, np.uint8).T[::-2, ::2],
    ][seed % 5]
