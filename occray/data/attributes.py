"""Attribute labels, as a store has them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occray.atomic import published
from occray.data.attribute_names import OCCLUDING, UNKNOWN
from occray.data.store import GIVEN_ATTRIBUTES, PREDICTED_ATTRIBUTES, Store, write_table
from occray.errors import OccrayError

THRESHOLD = 0.5


def read_attributes(store: Store, predicted: bool = True) -> np.ndarray:
    """(images, 5) int8: 1, 0 or UNKNOWN. A given label wins over a predicted one."""
    labels = np.full((store.manifest.images, len(OCCLUDING)), UNKNOWN, np.int8)
    for file in [PREDICTED_ATTRIBUTES] * predicted + [GIVEN_ATTRIBUTES]:
        if not (store.path / file).exists():
            continue
        table = store.table(file)
        if len(table) != len(labels):
            raise OccrayError(f"{store.path / file} belongs to another store; remove it.")
        for index, name in enumerate(OCCLUDING):
            if name in table.column_names:
                present = table[name] if file == GIVEN_ATTRIBUTES else pc.greater(table[name], THRESHOLD)
                known = pc.is_null(table[name], nan_is_null=True).to_numpy() == 0
                np.copyto(labels[:, index], present.fill_null(False).to_numpy(), where=known)
    return labels


def write_given(folder: Path, labels: dict[str, np.ndarray]) -> None:
    with published(folder / GIVEN_ATTRIBUTES) as draft:
        write_table(draft, **{name: pa.array(column == 1, mask=column == UNKNOWN) for name, column in labels.items()})


def write_predicted(folder: Path, probabilities: np.ndarray) -> None:
    with published(folder / PREDICTED_ATTRIBUTES) as draft:
        write_table(draft, **{name: pa.array(column) for name, column in zip(OCCLUDING, probabilities.T, strict=True)})


def imbalance_table(labels: np.ndarray) -> str:
    lines = [f"{'attribute':<14}{'with':>12}{'without':>12}{'unknown':>12}{'imbalance':>12}"]
    for name, column in zip((*OCCLUDING, "any"), (*labels.T, labels.max(axis=1)), strict=True):
        present, absent, unknown = (int((column == value).sum()) for value in (1, 0, UNKNOWN))
        ratio = f"{absent / present:.1f} : 1" if present else "-"
        lines.append(f"{name:<14}{present:>12,}{absent:>12,}{unknown:>12,}{ratio:>12}")
    return "\n".join(lines)
