"""The command line, recipes and run folders."""
