"""Biased Feature Learning (Shao et al., 2020), Eq. 4 and 5, in one forward and one backward pass."""

from torch import Tensor, nn

from occray.objectives.base import Batch, Classifying, Losses, constant


class BiasedGuidance(Classifying):
    def __init__(self, network: nn.Module, head: nn.Module, occluded_weight: float) -> None:
        super().__init__(network, head)
        self.occluded_weight = constant(occluded_weight)

    def forward(self, batch: Batch) -> Losses:
        clean, occluded = self.embed(batch).chunk(2)
        return guided_loss(self, clean, occluded, batch.labels, self.occluded_weight)


def guided_loss(objective: Classifying, clean: Tensor, occluded: Tensor, labels: Tensor, weight: Tensor) -> Losses:
    """The embeddings get the gradient of L_clean + λ·L_occluded, and the head that of (1 + λ)·L_clean alone."""
    clean_loss = objective.classify(_scale_gradient(clean.float(), 1 / (1 + weight)), labels).mean()
    occluded_loss = objective.classify(occluded, labels, trains_head=False).mean()
    return {
        "loss": _scale_gradient(clean_loss, 1 + weight) + weight * occluded_loss,
        "loss_clean": clean_loss,
        "loss_occluded": occluded_loss,
    }


def _scale_gradient(tensor: Tensor, factor: Tensor) -> Tensor:
    """The same value, with `factor` times the gradient."""
    return tensor.detach() + factor * (tensor - tensor.detach())
