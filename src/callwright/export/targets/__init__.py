"""A file for each target. ``export.registry`` lists them."""
