"""Bags, models and the methods that train and adapt them.

The names in `__init__.pyi` are the public interface; the folders are private. Here and in each
folder a name loads on first use, which keeps scikit-learn and the solvers off the prediction path.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
