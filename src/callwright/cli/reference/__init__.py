"""The reference pages, made from the code: ``python -m callwright.cli.reference docs``."""
