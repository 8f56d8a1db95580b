"""`railnets fit`."""

from argparse import Namespace

from experiments.recipe import find_recipe
from experiments.run_folder import fresh_folder, latest_folder
from railnets.errors import UserError, existing


def run(arguments: Namespace) -> int:
    recipe, data = find_recipe(arguments.recipe), existing(arguments.data)
    if recipe.variants:
        raise UserError(f"{arguments.recipe} has variants. Run it with `railnets compare`.")
    folder = arguments.out or (latest_folder if arguments.resume else fresh_folder)(
        recipe.path.stem
    )

    # Imported last, so that a mistyped name is answered at once.
    from experiments.lightning_cli import RecipeCLI
    from experiments.resuming import with_saved_options
    from experiments.training import train

    if arguments.resume:
        recipe = with_saved_options(recipe, folder, arguments.overrides)
    train(RecipeCLI(recipe, data, arguments.overrides), folder, arguments.resume)
    return 0
