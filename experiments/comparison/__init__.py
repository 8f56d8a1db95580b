"""`railnets compare`: several variants of a recipe, each with several seeds."""
