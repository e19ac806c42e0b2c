"""Quick imports for a process that has just started."""

import gc
from importlib import import_module


def load_without_collecting(module: str) -> None:
    """Imports make many objects and no garbage, so looking for some only slows the start."""
    gc.disable()
    import_module(module)
    gc.freeze()
    gc.enable()
