"""One plain classification loss: `baseline` and `robust` on their faces, and `hybrid` on both halves."""

from occray.objectives.base import Batch, Classifying, Losses


class Identity(Classifying):
    def forward(self, batch: Batch) -> Losses:
        if batch.occluded is None:
            return {"loss": self.classify(self.embed(batch), batch.labels).mean()}
        clean, occluded = self.classify(self.embed(batch), batch.labels.repeat(2)).view(2, -1).mean(dim=1)
        return {"loss": (clean + occluded) / 2, "loss_clean": clean, "loss_occluded": occluded}
