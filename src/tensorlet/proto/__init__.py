"""Protocol buffer messages with TensorFlow's names and field numbers, such as `proto.GraphDef`.

Each folder under `definitions/` is a group. `scripts/build_protos.py` compiles it to a descriptor set and a stub, which
lie beside the module of the same name. The `base` group is offered here; the others load when they are imported.
"""

from tensorlet.proto.base import *  # noqa: F403
