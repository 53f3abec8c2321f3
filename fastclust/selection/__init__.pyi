from ._result import Selection as Selection
from ._search import search_parameters as search_parameters
from ._search_result import ParameterSearch as ParameterSearch
from ._select_k import select_k as select_k
