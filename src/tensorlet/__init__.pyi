# The one list of the names in `tl`. `__init__.py` reads it, and imports each name when it is first used.

from tensorlet import audio as audio  # type: ignore[attr-defined, unused-ignore]
from tensorlet import bitwise as bitwise
from tensorlet import data as data
from tensorlet import debugging as debugging  # type: ignore[attr-defined, unused-ignore]
from tensorlet import dtypes as dtypes
from tensorlet import errors as errors
from tensorlet import gfile as gfile
from tensorlet import image as image  # type: ignore[attr-defined, unused-ignore]
from tensorlet import io as io  # type: ignore[attr-defined, unused-ignore]
from tensorlet import linalg as linalg
from tensorlet import lookup as lookup  # type: ignore[attr-defined, unused-ignore]
from tensorlet import math as math
from tensorlet import nest as nest  # type: ignore[attr-defined, unused-ignore]
from tensorlet import nn as nn
from tensorlet import optimizers as optimizers
from tensorlet import quantization as quantization  # type: ignore[attr-defined, unused-ignore]
from tensorlet import ragged as ragged  # type: ignore[attr-defined, unused-ignore]
from tensorlet import random as random
from tensorlet import raw_ops as raw_ops
from tensorlet import sets as sets  # type: ignore[attr-defined, unused-ignore]
from tensorlet import signal as signal  # type: ignore[attr-defined, unused-ignore]
from tensorlet import sparse as sparse  # type: ignore[attr-defined, unused-ignore]
from tensorlet import strings as strings  # type: ignore[attr-defined, unused-ignore]
from tensorlet.api.arrays import *  # noqa: F403
from tensorlet.api.clipping import clip_by_global_norm as clip_by_global_norm
from tensorlet.api.clipping import clip_by_norm as clip_by_norm
from tensorlet.api.dtypes import bool as bool
from tensorlet.api.dtypes import double as double
from tensorlet.api.dtypes import half as half
from tensorlet.api.linalg import eig as eig
from tensorlet.api.linalg import eigvals as eigvals
from tensorlet.api.linalg import norm as norm
from tensorlet.api.math import abs as abs
from tensorlet.api.math import acos as acos
from tensorlet.api.math import acosh as acosh
from tensorlet.api.math import add as add
from tensorlet.api.math import add_n as add_n
from tensorlet.api.math import argmax as argmax
from tensorlet.api.math import argmin as argmin
from tensorlet.api.math import asin as asin
from tensorlet.api.math import asinh as asinh
from tensorlet.api.math import atan as atan
from tensorlet.api.math import atan2 as atan2
from tensorlet.api.math import atanh as atanh
from tensorlet.api.math import clip_by_value as clip_by_value
from tensorlet.api.math import cos as cos
from tensorlet.api.math import cosh as cosh
from tensorlet.api.math import cumsum as cumsum
from tensorlet.api.math import divide as divide
from tensorlet.api.math import einsum as einsum
from tensorlet.api.math import equal as equal
from tensorlet.api.math import exp as exp
from tensorlet.api.math import floor as floor
from tensorlet.api.math import greater as greater
from tensorlet.api.math import greater_equal as greater_equal
from tensorlet.api.math import less as less
from tensorlet.api.math import less_equal as less_equal
from tensorlet.api.math import logical_and as logical_and
from tensorlet.api.math import logical_not as logical_not
from tensorlet.api.math import logical_or as logical_or
from tensorlet.api.math import matmul as matmul
from tensorlet.api.math import maximum as maximum
from tensorlet.api.math import minimum as minimum
from tensorlet.api.math import multiply as multiply
from tensorlet.api.math import negative as negative
from tensorlet.api.math import not_equal as not_equal
from tensorlet.api.math import pow as pow
from tensorlet.api.math import reduce_all as reduce_all
from tensorlet.api.math import reduce_any as reduce_any
from tensorlet.api.math import reduce_logsumexp as reduce_logsumexp
from tensorlet.api.math import reduce_max as reduce_max
from tensorlet.api.math import reduce_mean as reduce_mean
from tensorlet.api.math import reduce_min as reduce_min
from tensorlet.api.math import reduce_prod as reduce_prod
from tensorlet.api.math import reduce_sum as reduce_sum
from tensorlet.api.math import round as round
from tensorlet.api.math import scalar_mul as scalar_mul
from tensorlet.api.math import sigmoid as sigmoid
from tensorlet.api.math import sign as sign
from tensorlet.api.math import sin as sin
from tensorlet.api.math import sinh as sinh
from tensorlet.api.math import sqrt as sqrt
from tensorlet.api.math import square as square
from tensorlet.api.math import subtract as subtract
from tensorlet.api.math import tan as tan
from tensorlet.api.math import tanh as tanh
from tensorlet.api.math import truediv as truediv
from tensorlet.api.math.elementwise import realdiv as realdiv
from tensorlet.api.math.elementwise import truncatediv as truncatediv
from tensorlet.api.math.elementwise import truncatemod as truncatemod
from tensorlet.api.math.ranking import approx_top_k as approx_top_k
from tensorlet.api.products import tensordot as tensordot
from tensorlet.autodiff import GradientTape as GradientTape
from tensorlet.autodiff import UnconnectedGradients as UnconnectedGradients
from tensorlet.autodiff import check_gradient as check_gradient
from tensorlet.autodiff import custom_gradient as custom_gradient
from tensorlet.autodiff import gradients as gradients
from tensorlet.core.apply import device as device
from tensorlet.core.cancellation import CancellationManager as CancellationManager
from tensorlet.core.composites import RaggedTensor as RaggedTensor
from tensorlet.core.composites import RaggedTensorSpec as RaggedTensorSpec
from tensorlet.core.composites import SparseTensor as SparseTensor
from tensorlet.core.composites import SparseTensorSpec as SparseTensorSpec
from tensorlet.core.dtypes import DType as DType
from tensorlet.core.dtypes import as_dtype as as_dtype
from tensorlet.core.dtypes import bfloat16 as bfloat16
from tensorlet.core.dtypes import complex64 as complex64
from tensorlet.core.dtypes import complex128 as complex128
from tensorlet.core.dtypes import float16 as float16
from tensorlet.core.dtypes import float32 as float32
from tensorlet.core.dtypes import float64 as float64
from tensorlet.core.dtypes import int8 as int8
from tensorlet.core.dtypes import int16 as int16
from tensorlet.core.dtypes import int32 as int32
from tensorlet.core.dtypes import int64 as int64
from tensorlet.core.dtypes import qint8 as qint8
from tensorlet.core.dtypes import qint16 as qint16
from tensorlet.core.dtypes import qint32 as qint32
from tensorlet.core.dtypes import quint8 as quint8
from tensorlet.core.dtypes import quint16 as quint16
from tensorlet.core.dtypes import resource as resource
from tensorlet.core.dtypes import string as string
from tensorlet.core.dtypes import uint8 as uint8
from tensorlet.core.dtypes import uint16 as uint16
from tensorlet.core.dtypes import uint32 as uint32
from tensorlet.core.dtypes import uint64 as uint64
from tensorlet.core.dtypes import variant as variant
from tensorlet.core.gradients import IndexedSlices as IndexedSlices
from tensorlet.core.specs import TensorSpec as TensorSpec
from tensorlet.core.tensor import Tensor as Tensor
from tensorlet.distributed.parallel.device import ParallelDevice as ParallelDevice
from tensorlet.distributed.rpc.credentials import Credentials as Credentials
from tensorlet.distributed.worker.server import Server as Server
from tensorlet.formats.checkpoint import read_checkpoint as read_checkpoint
from tensorlet.functions.control_flow import cond as cond
from tensorlet.functions.control_flow import while_loop as while_loop
from tensorlet.functions.polymorphic import function as function
from tensorlet.functions.tensor_array import TensorArray as TensorArray
from tensorlet.graphs import Graph as Graph
from tensorlet.graphs import GraphFunction as GraphFunction
from tensorlet.graphs import Operation as Operation
from tensorlet.graphs import Session as Session
from tensorlet.graphs import control_dependencies as control_dependencies
from tensorlet.graphs import global_variables_initializer as global_variables_initializer
from tensorlet.graphs import import_graph_def as import_graph_def
from tensorlet.graphs import name_scope as name_scope
from tensorlet.graphs import placeholder as placeholder
from tensorlet.model import load as load
from tensorlet.model.saving.checkpoints import write_checkpoint as write_checkpoint
from tensorlet.model.saving.exporting import save as save
from tensorlet.model.sessions import load_session as load_session
from tensorlet.runtime.constants import constant as constant
from tensorlet.runtime.constants import convert_to_tensor as convert_to_tensor
from tensorlet.runtime.constants import from_dlpack as from_dlpack
from tensorlet.runtime.context import Context as Context
from tensorlet.runtime.context import current_context as current_context
from tensorlet.runtime.custom import CustomDevice as CustomDevice
from tensorlet.runtime.executor import Executor as Executor
from tensorlet.runtime.operation import EagerOp as EagerOp
from tensorlet.runtime.variable import Variable as Variable

__version__: str
