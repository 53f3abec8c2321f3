from ._assess import assess_stability as assess_stability
from ._result import Stability as Stability
