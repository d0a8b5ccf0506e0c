"""Binary cross-entropy over attributes: OREO's L_A, and all that the predictor learns from."""

from torch import Tensor
from torch.nn import functional

from occray.data.attribute_names import UNKNOWN
from occray.models.backbones import normalise
from occray.objectives.base import Batch, Losses, Objective


class Attributes(Objective):
    def forward(self, batch: Batch) -> Losses:
        assert batch.attributes is not None
        return {"loss": attribute_loss(self.network(normalise(batch.faces)), batch.attributes)}


def attribute_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Both are (n, attributes). The sum over each face's known labels, and the mean of that over faces."""
    losses = functional.binary_cross_entropy_with_logits(logits.float(), (labels == 1).float(), reduction="none")
    return (losses * (labels != UNKNOWN)).sum(dim=1).mean()
