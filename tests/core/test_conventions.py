"""What `numpy()` gives for a scalar string depends on which of `tl` and `tf` the asking module uses."""

import pickle

import numpy as np
import pytest

import tensorlet as tl
import tensorlet.compat as tf

TEXT = b"a\xff\0"


def value_for(maker, **modules):
    return eval("x.numpy()", {"x": maker(TEXT), "__name__": "program", **modules})


@pytest.mark.parametrize("maker", [tl.constant, tl.Variable])
def test_each_library_gets_its_own_type(maker):
    assert type(value_for(maker, tf=tf)) is bytes
    assert type(value_for(maker, tl=tl)) is np.ndarray


@pytest.mark.parametrize("modules", [{"tf": tf}, {"tf": tf, "tl": tl}], ids=["tf", "both"])
def test_the_bytes_go_wherever_bytes_do(modules):
    value = value_for(tl.constant, **modules)
    assert (value, value[1:], repr(value), pickle.loads(pickle.dumps(value))) == (TEXT, TEXT[1:], repr(TEXT), TEXT)
    assert np.array([value, value]).shape == (2,)
    assert np.asarray(tl.constant(value)).item() == TEXT
    assert tl.constant([value]).numpy().tolist() == [TEXT]


def test_code_that_uses_both_has_the_members_of_an_array_too():
    value = value_for(tl.constant, tf=tf, tl=tl)
    assert (value.shape, value.item(), value.tolist(), value[()]) == ((), TEXT, TEXT, TEXT)


@pytest.mark.parametrize("maker", [tl.constant, tl.Variable])
def test_a_tensor_is_a_key_except_in_a_program_for_tensorflow_alone(maker):
    scope = {"x": maker(1.0), "__name__": "program"}
    with pytest.raises(TypeError, match="ref"):
        eval("{x}", scope | {"tf": tf})
    assert eval("x.ref() in {x.ref()}", scope | {"tf": tf})
    assert all(eval("x in {x}", scope | modules) for modules in ({}, {"tl": tl}, {"tf": tf, "tl": tl}))
