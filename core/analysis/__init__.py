"""Questions about a model and some bags: how good, how far drifted, what to label next."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
