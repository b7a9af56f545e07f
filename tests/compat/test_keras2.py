"""Programs for Keras 2 run on Keras 3 under compat. tf-keras is the oracle."""

import numpy as np
import pytest

from tests.compat import keras2_programs
from tests.support.isolation import run_isolated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = [program.__name__ for program in keras2_programs.PROGRAMS]
IMPORTS = [
    "import keras, tf_keras, tensorflow as tf; assert keras is tf.keras is tf.compat.v1.keras",
    "import keras; assert keras.config.backend() == 'tensorlet'",
    "from tensorflow.keras.layers import *; Dense, ThresholdedReLU, LocallyConnected1D",
    "import keras.backend as K; K.batch_dot, K.int_shape, K.learning_phase()",
    "from keras.backend.tensorflow_backend import set_session",
    "from keras.layers.core import Dense; from keras.layers import Dense as Same; assert Dense is Same",
    "from keras.layers.advanced_activations import LeakyReLU; from keras.layers.merge import concatenate",
    "from tensorflow.keras.layers.experimental.preprocessing import Rescaling",
    "from keras.engine.topology import Layer, InputSpec; import keras; assert Layer is keras.Layer",
    "from keras.engine import Model, base_layer; base_layer.Layer()",
    "from keras.utils.np_utils import to_categorical; from keras.utils.generic_utils import get_custom_objects",
    "from keras.utils.np_utils import *; to_categorical; from keras.utils.generic_utils import func_dump",
    "from keras.preprocessing.text import Tokenizer; from keras.preprocessing.image import ImageDataGenerator",
    "from tensorflow.keras.optimizers.legacy import Adam; Adam(lr=0.1)",
    "from keras.optimizers.legacy import Adam; Adam(lr=0.1)",
    "from tensorflow.python.keras.engine import data_adapter; from tensorflow.python.keras.models import Model",
    "from tf_keras.src.engine.base_layer import Layer; Layer(); import keras; keras.src.backend.common.global_state",
    "from tf_keras import *; Sequential, layers.Dense",
    "from tensorflow.keras.applications.resnet50 import preprocess_input",
    "from keras.models import load_model, model_from_yaml",
]
REFUSALS = {
    "from keras.models import model_from_yaml; model_from_yaml('')": "does not support keras.models.model_from_yaml",
    "from keras.engine.training_utils import anything; anything()": "does not support keras.engine.training_utils",
    "import keras; keras.layers.LSTM(2, time_major=True)": "no `time_major`",
    "import keras; keras.backend.set_learning_phase(1)": "no global learning phase",
    "import keras.layers.no_such_module": "ModuleNotFoundError",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    calls = {name: ("run", name, str(tmp_path_factory.mktemp(name))) for name in NAMES}
    calls = {source: ("execute", source) for source in [*IMPORTS, *REFUSALS]} | calls
    return run_isolated(keras2_programs.__name__, calls, "-m", "tensorlet.compat")


@pytest.mark.parametrize("name", NAMES)
def test_a_program_gives_the_results_of_keras_2(results, name, tmp_path):
    for got, expected in zip(results[name], keras2_programs.run(name, tmp_path), strict=True):
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("source", IMPORTS)
def test_the_old_paths_lead_to_keras(results, source):
    assert results[source] is None


@pytest.mark.parametrize(("source", "message"), REFUSALS.items())
def test_what_keras_3_cannot_do_is_refused_by_name(results, source, message):
    with pytest.raises(AssertionError, match=message):
        results[source]
