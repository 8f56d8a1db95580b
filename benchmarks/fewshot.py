"""`fewshot` on hard-hats' heads and helmets, from five draws of examples."""

from pathlib import Path

from benchmarks.harness import fit_seeds, over_seeds
from callbacks.history import read_history


def run(data: Path, work: Path, recipes=("fewshot", "fewshot-paper")) -> list[dict]:
    """Validation takes every crop, and chooses only a temperature, which changes no answer."""
    rows = []
    for recipe in recipes:
        rows.append({"recipe": recipe})
        for shots in (10, 50):
            options = f"--data.shots={shots}", "--data.val_pictures=9999"
            stem = work / f"{recipe}-{shots}"
            models = fit_seeds(data / "hard-hats", stem, 5, *options, recipe=recipe)
            found = [read_history(one.parent)[-1]["val/balanced_accuracy"] for one in models]
            rows[-1][f"from {shots}"] = over_seeds(found)
    return rows
