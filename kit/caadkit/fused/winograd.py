"""Convolutions with up to a quarter of the multiplications (Lavin and Gray, 2016), for CPUs.

Each tile of the input is transformed, multiplied by transformed weights, and transformed back.
A transform is a weighted sum of pixels, which `embedding_bag` does for all channels at once.
The result differs from the direct one by some parts in a million.
"""

import math
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

Pair = tuple[int, int]
Matrix = NDArray[np.float64]
Bags = tuple[Tensor, Tensor, Tensor]

POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 3 / 2, -3 / 2, 3 / 4, -3 / 4)
TILES: dict[tuple[int, ...], Pair] = {
    (3, 3): (4, 4), (5, 5): (4, 4), (1, 3): (1, 4), (3, 1): (4, 1), (1, 7): (1, 6), (7, 1): (6, 1),
}  # fmt: skip
FEWEST_CHANNELS = 48  # With fewer, the transforms cost more than they save.
FEWEST_TILES = 16  # With fewer, reading the larger weights does.
MOST_TILES = 512  # At once, so that they stay in the cache.


def pays(weight: Tensor, output: torch.Size) -> bool:
    """For a convolution of stride 1 whose result has the shape `output`."""
    if weight.shape[2:] not in TILES or min(weight.shape[:2]) < FEWEST_CHANNELS:
        return False
    kernel, tiles = weight.shape[2:], _tiles(weight.shape[2:], output[2:])
    points = math.prod(tile + taps - 1 for tile, taps in zip(TILES[kernel], kernel, strict=True))
    # On a small map, most of a tile lies past the edge.
    halves_work = 2 * tiles * points <= math.prod(output[2:] + kernel)
    return halves_work and FEWEST_TILES / output[0] <= tiles <= 2 * MOST_TILES


class Winograd:
    def __init__(self, weight: Tensor, padding: Pair) -> None:
        self._kernel, self._padding = weight.shape[2:], padding
        down, across = (
            _matrices(*axis)[1] for axis in zip(TILES[self._kernel], self._kernel, strict=True)
        )
        taps = weight.permute(2, 3, 1, 0).flatten(0, 1)
        self._weights = torch.tensordot(weight.new_tensor(np.kron(down, across)), taps, 1)

    def __call__(self, features: Tensor, result: Tensor, bias: Tensor | None, back: bool) -> None:
        """Fill `result`. With `back`, it is the input's gradient, and `features` the output's."""
        size, other = (result, features) if back else (features, result)
        weights = self._weights.mT if back else self._weights
        pieces = math.ceil(len(features) * _tiles(self._kernel, other.shape[2:]) / MOST_TILES)
        for given, goal in zip(features.chunk(pieces), result.chunk(pieces), strict=True):
            spread, gather = _plan(len(given), size.shape[2:], self._kernel, self._padding, back)
            tiles = _summed(spread, given.permute(0, 2, 3, 1).flatten(0, 2))
            products = tiles.view(len(weights), -1, given.shape[1]) @ weights
            goal = goal.permute(0, 2, 3, 1)
            pixels = _summed(gather, products.flatten(0, 1)).view_as(goal)
            goal.copy_(pixels) if bias is None else torch.add(pixels, bias, out=goal)


def _tiles(kernel: torch.Size, output: torch.Size) -> int:
    return math.prod(math.ceil(n / tile) for n, tile in zip(output, TILES[kernel], strict=True))


def _summed(bags: Bags, table: Tensor) -> Tensor:
    return F.embedding_bag(bags[0], table, bags[1], mode="sum", per_sample_weights=bags[2])


def _matrices(tile: int, taps: int) -> tuple[Matrix, Matrix, Matrix]:
    """Toom-Cook's, for the input, the weights and the output. The last point is infinity."""

    def powers(count: int) -> Matrix:
        finite = np.vander(np.array(POINTS[: tile + taps - 2], float), count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    return np.linalg.inv(powers(tile + taps - 1)).T.round(12), powers(taps), powers(tile)


def _axis(length: int, tile: int, taps: int, padding: int) -> tuple[Matrix, Matrix]:
    """What each position of the input, and of the output, weighs: (points, tiles, positions)."""
    of_input, _, of_output = _matrices(tile, taps)
    points, outputs = len(of_input), length + 2 * padding - taps + 1
    count = math.ceil(outputs / tile)
    before, after = np.zeros((2, points, count, count * tile + taps))
    for number in range(count):
        before[:, number, number * tile :][:, :points] = of_input
        after[:, number, number * tile :][:, :tile] = of_output
    return before[:, :, padding : padding + length], after[:, :, :outputs]


@lru_cache(64)
def _plan(
    images: int, size: torch.Size, kernel: torch.Size, padding: Pair, back: bool
) -> tuple[Bags, Bags]:
    """From pixels to tiles, and from tiles to pixels. The way back is the transpose."""
    axes = map(_axis, size, TILES[kernel], kernel, padding)
    before, after = (_terms(images, *pair) for pair in zip(*axes, strict=True))
    first, last = (after, before) if back else (before, after)
    return _bags(first), _bags(last.t())


def _terms(images: int, down: Matrix, across: Matrix) -> Tensor:
    """Both axes of all images as one sparse matrix, (points × images × tiles, pixels)."""
    p, i, y = (torch.from_numpy(each)[:, None] for each in down.nonzero())
    q, j, x = map(torch.from_numpy, across.nonzero())
    image = torch.arange(images)[:, None, None]
    tiles = (((p * len(across) + q) * images + image) * down.shape[1] + i) * across.shape[1] + j
    pixels = (image * down.shape[2] + y) * across.shape[2] + x
    weights = torch.from_numpy(np.outer(down[down != 0], across[across != 0])).float()
    shape = [images * math.prod(down.shape[part] + across.shape[part]) for part in np.s_[:2, 2:]]
    places, weights = torch.stack([tiles, pixels]).flatten(1), weights.expand_as(tiles).flatten()
    return torch.sparse_coo_tensor(places, weights, shape, check_invariants=False)


def _bags(matrix: Tensor) -> Bags:
    matrix = matrix.coalesce()
    rows, columns = matrix.indices().int()
    starts = torch.searchsorted(rows, torch.arange(len(matrix)), out_int32=True)
    return columns.clone(), starts, matrix.values()
