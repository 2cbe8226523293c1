"""Writing figures into docs/reference/speed.md."""

import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.markdown import ROOT, markdown, with_block
from benchmarks.speed.measure import CORES, Memory

PAGE = ROOT / "docs/reference/speed.md"
README, IMAGES = ROOT / "README.md", ROOT / "docs" / "images"
MEMORY_HEADER = "Memory: before, peak"

_PACKAGES = ("coverset", "mapie", "scikit-learn", "numpy", "numba", "fastapi", "uvicorn")


def figure(value: float) -> str:
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 0.9995 else f"{figure(1000 * seconds)} ms"


def megabytes(nbytes: int) -> str:
    return f"{figure(nbytes / 1e6)} MB" if nbytes >= 1e6 else f"{figure(nbytes / 1e3)} kB"


def held(memory: Memory) -> str:
    return f"{figure(memory.before / 1e6)}, {megabytes(memory.peak)}"


def ratio(value: float) -> str:
    return f"{figure(value)}×"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = ([f"{cell:,}" if type(cell) is int else cell for cell in row] for row in rows)
    return markdown(cells, headers)


def setup(data_name: str) -> dict[str, str]:
    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    processor = models[0] if models else platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return {
        "Hardware": f"{len(CORES)} cores of {processor}, {memory:.0f} GiB, Linux",
        "Versions": f"Python {platform.python_version()}, {libraries}",
        "Data": data_name,
    }


def differences(page: Path, used: dict[str, str]) -> str:
    """A line for a section that was measured on another setup than the page states."""
    text = page.read_text(encoding="utf-8")
    other = [
        f"{part}: {each}." for part, each in used.items() if f"| {part} | {each} |" not in text
    ]
    return f"\n\nMeasured apart. {' '.join(other)}" if other else ""


def fill(page: Path, name: str, content: str) -> None:
    page.write_text(with_block(page.read_text(encoding="utf-8"), name, content), encoding="utf-8")
