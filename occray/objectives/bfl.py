"""Biased Feature Learning (Shao et al., 2020), Eq. 4 and 5, in one forward and one backward pass."""

from torch import Tensor, nn

from occray.objectives.base import Batch, Classifying, Losses, classify


class BiasedGuidance(Classifying):
    def __init__(self, network: nn.Module, head: nn.Module, occluded_weight: float) -> None:
        super().__init__(network, head)
        self.occluded_weight = occluded_weight

    def forward(self, batch: Batch) -> Losses:
        clean, occluded = self.embed(batch).chunk(2)
        return guided_loss(self.head, clean, occluded, batch.labels, self.occluded_weight)


def guided_loss(head: nn.Module, clean: Tensor, occluded: Tensor, labels: Tensor, occluded_weight: float) -> Losses:
    """The embeddings get the gradient of L_clean + λ·L_occluded, and the head that of (1 + λ)·L_clean alone."""
    boosted = {name: _scale_gradient(weight, 1 + occluded_weight) for name, weight in head.named_parameters()}
    frozen = {name: weight.detach() for name, weight in head.named_parameters()}
    clean_loss = classify(head, clean, labels, boosted).mean()
    occluded_loss = classify(head, occluded, labels, frozen).mean()
    return {
        "loss": clean_loss + occluded_weight * occluded_loss,
        "loss_clean": clean_loss,
        "loss_occluded": occluded_loss,
    }


def _scale_gradient(tensor: Tensor, factor: float) -> Tensor:
    """The same value, with `factor` times the gradient."""
    return tensor.detach() + factor * (tensor - tensor.detach())
