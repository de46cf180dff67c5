"""What all methods share: the problem, folds, pooled features, calibration, the estimator base."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
