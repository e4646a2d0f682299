"""Control: move each value by epsilon, up or down at random."""

import numpy as np

from caadkit import files
from caadkit.settings import Settings

source, output, epsilon = files.attack_arguments()
generator = np.random.default_rng(Settings.from_environment().seed)
for path in files.image_paths(source):
    pixels = files.read_image(path)
    signs = 2 * generator.integers(2, size=pixels.shape, dtype=np.int16) - 1
    files.write_image(output / path.name, (pixels + epsilon * signs).clip(0, 255).astype(np.uint8))
