"""The pieces of neural networks. Each means what its namesake in `tf.nn` does."""

import typing as _typing

from tensorlet.api.arrays import space_to_batch as space_to_batch
from tensorlet.api.math import approx_max_k as approx_max_k
from tensorlet.api.math import approx_min_k as approx_min_k
from tensorlet.api.math import in_top_k as in_top_k
from tensorlet.api.math import l2_normalize as l2_normalize
from tensorlet.api.math import log_softmax as log_softmax
from tensorlet.api.math import sigmoid as sigmoid
from tensorlet.api.math import softmax as softmax
from tensorlet.api.math import softplus as softplus
from tensorlet.api.math import softsign as softsign
from tensorlet.api.math import tanh as tanh
from tensorlet.api.math import top_k as top_k
from tensorlet.api.math import zero_fraction as zero_fraction
from tensorlet.api.nn import experimental as experimental
from tensorlet.api.nn.activations import *
from tensorlet.api.nn.convolutions import *
from tensorlet.api.nn.ctc import *
from tensorlet.api.nn.embeddings import *
from tensorlet.api.nn.losses import *
from tensorlet.api.nn.normalization import *
from tensorlet.api.nn.pools import *
from tensorlet.api.nn.sampled import *
from tensorlet.api.random.candidates import all_candidate_sampler as all_candidate_sampler
from tensorlet.core import exports as _exports

if not _typing.TYPE_CHECKING:
    __all__ = [*_exports.gathered(globals()), "experimental"]
