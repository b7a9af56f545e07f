import contextlib
import types

import pytest


@pytest.fixture
def export(tmp_path):
    """`with export() as signature:` builds a TF1 graph, and saves it as the SavedModel at `tmp_path / "model"`.

    Fill in `signature.inputs` and `.outputs` with tensors, and `.options` with further arguments of the builder.
    """

    import tensorflow.compat.v1 as v1

    @contextlib.contextmanager
    def exporting():
        signature = types.SimpleNamespace(inputs={}, outputs={}, defaults=None, options={}, path=tmp_path / "model")
        with v1.Graph().as_default(), v1.Session() as session:
            yield signature
            session.run(v1.global_variables_initializer())
            inputs, outputs = (
                {key: v1.saved_model.build_tensor_info(tensor) for key, tensor in ports.items()}
                for ports in (signature.inputs, signature.outputs)
            )
            definition = v1.saved_model.build_signature_def(inputs, outputs, "predict", signature.defaults)
            builder = v1.saved_model.Builder(str(signature.path))
            assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
            builder.add_meta_graph_and_variables(session, ["serve"], {"run": definition}, assets, **signature.options)
            builder.save()

    return exporting
