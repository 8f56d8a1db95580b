"""`fewshot` on hard-hats' heads and helmets, from five draws of examples."""

from pathlib import Path

from benchmarks.harness import fit_once, over_seeds
from callbacks.history import read_history


def run(data: Path, work: Path, recipes=("fewshot", "fewshot-paper")) -> list[dict]:
    """Validation takes every crop, and chooses only a temperature, which changes no answer."""
    rows = []
    for recipe in recipes:
        rows.append({"recipe": recipe})
        for shots in (10, 50):
            found = []
            for seed in range(5):
                options = (
                    f"--data.shots={shots}",
                    f"--seed_everything={seed}",
                    "--data.val_pictures=9999",
                )
                folder = work / f"{recipe}-{shots}-{seed}"
                fit_once(data / "hard-hats", folder, *options, recipe=recipe)
                found.append(read_history(folder)[-1]["val/balanced_accuracy"])
            rows[-1][f"from {shots}"] = over_seeds(found)
    return rows
