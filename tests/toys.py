"""Small models for the tests of the kit's attacks."""

import torch
from torch import nn


def linear(classes=2, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 6 * 6, classes))


def small_cnn():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8 * 4 * 4, 5))


def toward_one(model):
    """The gradient of class 1's lead over class 0, for a `linear` model."""
    return (model[1].weight[1] - model[1].weight[0]).detach().view(3, 6, 6)


def grey(count=1):
    return torch.full((count, 3, 6, 6), 0.5)


def zeros(count=1):
    return torch.zeros(count, dtype=torch.long)


class Scripted(nn.Module):
    """Class 1's lead has the next of `slopes` for its gradient. It keeps the images it has seen."""

    def __init__(self, *slopes):
        super().__init__()
        self.slopes, self.seen = slopes, []

    def forward(self, images):
        slope = self.slopes[min(len(self.seen), len(self.slopes) - 1)]
        self.seen.append(images.detach().clone())
        lead = ((images - images.detach()) * slope).flatten(1).sum(1)
        return torch.stack([torch.zeros_like(lead), lead], 1)
