"""A sweep's trials in order of merit."""

import csv
import io
from typing import Any

from occray.sweeps.folder import SweepFolder, Trial

VIEWS = ("N-N", "N-O", "O-O")
FIGURES = ("score", *VIEWS)

Row = dict[str, Any]


def ranked(trials: list[Trial]) -> list[Trial]:
    """Finished ones first, since an early score says less than a last one."""

    def merit(trial: Trial) -> tuple:
        last = trial.validations[-1] if trial.validations else {"progress": 0, "score": 0}
        return trial.status == "finished", trial.status != "failed", last["progress"], last["score"], -trial.number

    return sorted(trials, key=merit, reverse=True)


def ranking_rows(sweep: SweepFolder) -> list[Row]:
    return [
        {"trial": trial.number, "status": trial.status}
        | (trial.validations[-1] if trial.validations else dict.fromkeys(("progress", *FIGURES)))
        | {key: trial.values[key] for key in sweep.space}
        for trial in ranked(sweep.trials)
    ]


def as_csv(rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows([_not_a_formula(cell) for cell in row.values()] for row in rows)
    return text.getvalue()


def as_text(rows: list[Row]) -> str:
    names = list(rows[0])
    short = [name.partition(".")[2] or name for name in names]
    titles = [title if short.count(title) == 1 else name for name, title in zip(names, short, strict=True)]
    lines = [titles, *([_cell(name, value) for name, value in row.items()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if name in FIGURES:
        return f"{100 * value:.2f}"
    if name == "progress":
        return f"{value:.0f}%"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _not_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
