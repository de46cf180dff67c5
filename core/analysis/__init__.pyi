from .decline import find_decline as find_decline
from .drift import measure_drift as measure_drift
from .evaluation import evaluate as evaluate
from .suggestions import suggest as suggest
