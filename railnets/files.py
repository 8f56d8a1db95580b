"""Finding and writing files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PREDICTIONS, OVERLAYS, MASKS = "predictions.jsonl", "overlays", "masks"
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def walk(folder: str | Path) -> list[str]:
    """Every file below a folder, in a fixed order, through symbolic links but not round loops.

    Pictures that `railnets predict` drew are left out, so they never pass for data.
    """
    found: list[str] = []

    def visit(path: str, ancestors: frozenset[str]) -> None:
        if (real := os.path.realpath(path)) in ancestors:
            return
        entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        holds_results = any(entry.name == PREDICTIONS for entry in entries)
        for entry in entries:
            if is_litter(entry.name) or (holds_results and entry.name in (OVERLAYS, MASKS)):
                continue
            if entry.is_dir():
                visit(entry.path, ancestors | {real})
            else:
                found.append(entry.path)

    visit(os.fspath(folder), frozenset())
    return found


def place(folder: Path, name: str) -> Path:
    """A path below `folder`, whose own folder exists."""
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a neighbouring path to write, which takes `path`'s place only once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
