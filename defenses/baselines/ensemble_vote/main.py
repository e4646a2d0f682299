"""Each model has one vote, so one model's confident mistake cannot carry the others."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from caadkit.entry import run_defense
from caadkit.models import probabilities


def ensemble_vote(models: list[nn.Module], images: Tensor) -> Tensor:
    beliefs = torch.stack([probabilities([model], images) for model in models])
    votes = F.one_hot(beliefs.argmax(2), beliefs.shape[2]).sum(0)
    # The mean probability is worth less than a vote: it only breaks ties.
    return (votes + beliefs.mean(0) / 2) / (len(models) + 1 / 2)


if __name__ == "__main__":
    run_defense(ensemble_vote)
