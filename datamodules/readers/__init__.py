"""A reader per label format. `datamodules.sets` picks among them."""
