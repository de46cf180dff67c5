from .registry import METHODS as METHODS
from .registry import make_estimator as make_estimator
