"""Made-up readings from pumps, each labelled with the pump's fault."""

import csv
import random
from pathlib import Path

_COLUMNS = ["temperature", "vibration", "pressure", "site", "fault"]
# Each fault's share, and its usual temperature, vibration and pressure.
_FAULTS = {
    "none": (0.4, 60, 2.0, 5.0),
    "bearing": (0.25, 71, 4.2, 5.0),
    "seal": (0.2, 62, 2.3, 3.7),
    "impeller": (0.15, 63, 4.0, 4.1),
}
_SITE_WARMTH = {"north": -3, "south": 4, "harbour": 0}
_FILES = {"train.csv": 600, "fresh.csv": 300, "test.csv": 400, "new.csv": 5}


def _reading(source: random.Random) -> list[str]:
    fault = source.choices(list(_FAULTS), [share for share, *_ in _FAULTS.values()])[0]
    _, temperature, vibration, pressure = _FAULTS[fault]
    site = source.choice(list(_SITE_WARMTH))
    return [
        f"{source.gauss(temperature + _SITE_WARMTH[site], 4):.1f}",
        f"{abs(source.gauss(vibration, 0.7)):.2f}",
        "" if source.random() < 0.03 else f"{source.gauss(pressure, 0.45):.2f}",
        site,
        fault,
    ]


def write_examples(folder: Path) -> list[Path]:
    """Write the files that are not there yet. `new.csv` has no labels."""
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for name, n_rows in _FILES.items():
        path, source = folder / name, random.Random(name)
        if path.exists():
            continue
        rows = [_COLUMNS, *(_reading(source) for _ in range(n_rows))]
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(row[:-1] if name == "new.csv" else row for row in rows)
        written.append(path)
    return written
