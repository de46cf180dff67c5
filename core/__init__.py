"""Bags, models and the methods that train and adapt them.

The names in `__all__` are the public interface; the submodules are private. Each name loads on
first use, which keeps scikit-learn and the solvers off the prediction path.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.auto.adapter import AutoAdapter
    from core.bags import Bags
    from core.dictionary.classifier import DictionaryClassifier
    from core.dictionary.dtc import DTC
    from core.errors import BagshiftError, InputError, LimitError, StoppedError
    from core.formats.reader import read_bags
    from core.model import Model
    from core.multitask.estimator import DSVM

__all__ = [
    "DSVM",
    "DTC",
    "AutoAdapter",
    "Bags",
    "BagshiftError",
    "DictionaryClassifier",
    "InputError",
    "LimitError",
    "Model",
    "StoppedError",
    "read_bags",
]

_HOMES = {
    "AutoAdapter": "core.auto.adapter",
    "Bags": "core.bags",
    "DSVM": "core.multitask.estimator",
    "DTC": "core.dictionary.dtc",
    "DictionaryClassifier": "core.dictionary.classifier",
    "Model": "core.model",
    "read_bags": "core.formats.reader",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'core' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "core.errors")), name)
