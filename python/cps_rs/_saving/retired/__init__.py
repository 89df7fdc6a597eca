"""The parts of models that earlier releases fitted. They are loaded and asked, and never fitted."""

from . import full_kernel, listed_series, mixture, ranked_words, readings, tree_model

__all__ = ["full_kernel", "listed_series", "mixture", "ranked_words", "readings", "tree_model"]
