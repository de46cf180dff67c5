from .estimates import wilson_interval as wilson_interval
from .goals import INHERITED as INHERITED
from .goals import inherited as inherited
from .history import remember as remember
from .parameters import Parameter as Parameter
from .problem import check_problem as check_problem
