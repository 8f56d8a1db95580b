"""`railnets fit`."""

from argparse import Namespace

from experiments.recipe import find_recipe
from experiments.run_folder import fresh_folder
from railnets.errors import UserError, existing


def run(arguments: Namespace) -> int:
    recipe, data = find_recipe(arguments.recipe), existing(arguments.data)
    if recipe.variants:
        raise UserError(f"{arguments.recipe} has variants. Run it with `railnets compare`.")

    # Imported last, so that a mistyped name is answered at once.
    from experiments.lightning_cli import RecipeCLI
    from experiments.training import train

    train(
        RecipeCLI(recipe, data, arguments.overrides),
        arguments.out or fresh_folder(recipe.path.stem),
    )
    return 0
