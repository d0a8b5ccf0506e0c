"""Splitting faces or classes among workers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Share:
    """One worker's part of every global batch, or of the classes. Parts differ by one at most."""

    rank: int = 0
    workers: int = 1

    def of(self, count: int, group_size: int = 1) -> range:
        """Groups, such as OREO's pairs, stay together."""
        first, end = (count // group_size * rank // self.workers for rank in (self.rank, self.rank + 1))
        return range(first * group_size, end * group_size)


ALONE = Share()
