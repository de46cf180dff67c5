from .drift import measure_drift as measure_drift
from .evaluation import evaluate as evaluate
from .suggestions import suggest as suggest
