from ._estimator import ConsensusClustering as ConsensusClustering
from ._matrix import consensus_matrix as consensus_matrix
from ._matrix import pac_score as pac_score
from ._matrix import sharpness_score as sharpness_score
from ._result import ConsensusResult as ConsensusResult
