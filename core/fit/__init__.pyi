from .estimator import BagEstimator as BagEstimator
from .problem import class_weights as class_weights
from .problem import recall_class as recall_class
from .problem import settle_classes as settle_classes
