"""Text as words, in any script."""

from callwright.text.segment import spaced, squeezed, words

__all__ = ["spaced", "squeezed", "words"]
