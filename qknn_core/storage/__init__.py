"""Model files: a zip of JSON, NumPy arrays and skops archives, from which no code is ever run."""

from qknn_core.storage.atomic import replacing
from qknn_core.storage.bounds import parts_of
from qknn_core.storage.files import StoredModel, load, read_model, save, steps_of

__all__ = ["StoredModel", "load", "parts_of", "read_model", "replacing", "save", "steps_of"]
