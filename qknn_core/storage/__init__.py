"""Model files: a zip of JSON and NumPy arrays, from which no code is ever run."""

from qknn_core.storage.atomic import replacing
from qknn_core.storage.files import StoredModel, load, read_model, save, steps_of

__all__ = ["StoredModel", "load", "read_model", "replacing", "save", "steps_of"]
