"""Biased Feature Learning (Shao et al., 2020), Eq. 4 and 5, in one forward and one backward pass."""

from torch import Tensor, nn

from occray.objectives.base import Batch, Losses, Objective


class BiasedGuidance(Objective):
    """The network learns from L_clean + λ·L_occluded, and the classifier from (1 + λ)·L_clean alone."""

    def __init__(self, backbone: nn.Module, head: nn.Module, occluded_weight: float) -> None:
        super().__init__(backbone, head)
        self.occluded_weight = occluded_weight

    def forward(self, batch: Batch) -> Losses:
        clean_embeddings, occluded_embeddings = self.embed(batch).chunk(2)
        head = dict(self.head.named_parameters())
        boosted = {name: _scale_gradient(weight, 1 + self.occluded_weight) for name, weight in head.items()}
        frozen = {name: weight.detach() for name, weight in head.items()}
        clean = self.classify(clean_embeddings, batch.labels, boosted).mean()
        occluded = self.classify(occluded_embeddings, batch.labels, frozen).mean()
        return {"loss": clean + self.occluded_weight * occluded, "loss_clean": clean, "loss_occluded": occluded}


def _scale_gradient(tensor: Tensor, factor: float) -> Tensor:
    """The same value, with `factor` times the gradient."""
    return tensor.detach() + factor * (tensor - tensor.detach())
