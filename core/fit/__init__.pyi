from .parameters import Parameter as Parameter
from .problem import check_problem as check_problem
from .problem import recall_class as recall_class
