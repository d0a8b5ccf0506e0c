"""OREO's similarity triplet loss (Eq. 5), mined over the global batch."""

import torch
from torch import Tensor
from torch.nn import functional

from occray.objectives.collectives import Shares, gathered


def triplet_loss(clean: Tensor, occluded: Tensor, labels: Tensor, margin: Tensor | float, shares: Shares) -> Tensor:
    """The mean over this worker's anchors: its (pairs, embedding) clean faces, against every worker's occluded ones."""
    with torch.autocast(clean.device.type, enabled=False):
        anchors, others = functional.normalize(clean.float()), gathered(functional.normalize(occluded.float()), shares)
        scores, same = anchors @ others.T, labels[:, None] == gathered(labels, shares)  # (pairs, global pairs)
        hardest_match = scores.masked_fill(~same, torch.inf).amin(dim=1)
        hardest_mismatch = scores.masked_fill(same, -torch.inf).amax(dim=1)  # with none, the hinge is at 0
        return (hardest_mismatch - hardest_match + margin).relu().mean()
