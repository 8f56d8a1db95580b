"""Output folders, which are never overwritten."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from railnets.errors import UserError

CONFIG = "config.yaml"


def numbered_folders(name: str) -> Iterator[Path]:
    yield Path("runs", name)
    yield from (Path("runs", f"{name}-{number}") for number in itertools.count(2))


def fresh_folder(name: str) -> Path:
    return next(path for path in numbered_folders(name) if not path.exists())


def _taken(folder: Path, name: str) -> UserError:
    return UserError(f"{folder} already holds {name}. Choose another --out, or move that away.")


def require_free(folder: Path, outputs: Iterable[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder as --out.")
    for name in outputs:
        if (folder / name).exists():
            raise _taken(folder, name)


def claim(folder: Path, name: str) -> TextIO:
    """Create a run's first file. Of two runs that start together, only one can."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return (folder / name).open("x", encoding="utf-8", newline="\n")
    except FileExistsError:
        raise _taken(folder, name) from None
