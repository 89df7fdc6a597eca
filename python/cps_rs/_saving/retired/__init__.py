"""The parts of models that earlier releases fitted. They are loaded and asked, and never fitted."""

from . import ranked_words

__all__ = ["ranked_words"]
