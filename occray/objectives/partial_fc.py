"""Partial FC (An et al., 2022): each worker owns some of the classes, and a step uses a sample of those."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from occray.errors import OccrayError
from occray.objectives.collectives import Shares, gathered, own_rows
from occray.share import Share


class ClassSample(nn.Module):
    """Which classes the head's rows stand for in this step.

    The head has one spare row after them. It takes the margin of faces whose class is another worker's, and
    counts for nothing. So any head works unchanged.
    """

    def __init__(self, total: int, share: Share, rate: float, batch_size: int) -> None:
        super().__init__()
        self.total, self.owned = total, share.of(total)
        if total < share.workers:
            raise OccrayError(f"{share.workers} workers cannot share {total} classes; set --head.sample_rate null.")
        # The size is fixed, with room for every positive.
        self.size = min(len(self.owned), max(math.ceil(rate * len(self.owned)), batch_size))
        self.is_whole = self.size == len(self.owned)
        self.classes = nn.Buffer(torch.arange(self.size) + self.owned.start, persistent=False)  # sorted
        self.initial: dict[str, Tensor] = {}  # every owned class's weights, until the table takes them

    def build_head(self, build: Callable[[int], nn.Module], seed: int) -> nn.Module:
        with torch.random.fork_rng([]):  # workers share a seed, but their classes must not start alike
            torch.default_generator.manual_seed(hash((seed, self.owned.start)))
            head = build(self.size + 1)
            if not self.is_whole:
                self.initial = {name: rows.detach() for name, rows in build(len(self.owned)).named_parameters()}
        for name, parameter in head.named_parameters():
            if parameter.shape[:1] != (self.size + 1,):
                raise OccrayError(f"the head's {name} has no row for each class; set --head.sample_rate null.")
        return head

    def draw(self, labels: Tensor) -> Tensor:
        """Sample those of the global batch's `labels` that are ours, and random others. Returns their rows."""
        scores = torch.rand(len(self.owned) + 1, device=labels.device)  # the last is for other workers' classes
        ours = (labels >= self.owned.start) & (labels < self.owned.stop)
        scores.index_fill_(0, torch.where(ours, labels - self.owned.start, len(self.owned)), 2)
        rows = scores[:-1].topk(self.size, sorted=False).indices.sort().values
        self.classes.copy_(rows + self.owned.start)
        return rows

    def cross_entropy(
        self, head: Callable[[Tensor, Tensor], Tensor], embeddings: Tensor, labels: Tensor, shares: Shares
    ) -> Tensor:
        """(n,) for this worker's faces, over the sampled classes of all workers."""
        first, _ = own_rows(len(labels), shares)
        all_labels = gathered(labels.contiguous(), shares)
        places = torch.searchsorted(self.classes, all_labels).clamp(max=self.size - 1)
        ours = self.classes[places] == all_labels
        rows = torch.where(ours, places, self.size)
        logits = head(gathered(embeddings, shares), rows)[..., :-1]  # (parts, faces, size)
        own = logits.gather(2, places.expand(len(logits), -1).unsqueeze(2)).squeeze(2) * ours
        terms = torch.stack([logits.logsumexp(dim=2), own])
        totals, own = gathered(terms[None], (1,) * len(shares)).unbind(1)  # each (workers, parts, faces)
        return (totals.logsumexp(dim=0) - own.sum(dim=0)).mean(dim=0)[first : first + len(labels)]
