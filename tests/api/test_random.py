"""`tl.random`: with the same seeds, TensorFlow's numbers."""

import numpy as np

import tensorlet as tl
from tests.support.expressions import check, lines

INPUTS = {
    "key": np.int32([3, -4]),
    "dims": np.int64([2, 3]),
    "rates": np.float32([0.5, 4.0, 30.0]),
    "logits": np.log(np.float32([[1, 2, 3], [5, 1, 1]])),
}


@lines("""
    tf.random.uniform([3]), tf.random.uniform(dims, -1, rates), tf.random.uniform([2], 3, 9, tf.int64, seed=4)
    tf.random.normal(dims, rates, 2.0), tf.random.truncated_normal([5], 1, 3, tf.float64), tf.random.normal([], seed=0)
    flat: tf.random.shuffle(rates), tf.random.categorical(logits, 6, tf.int32), tf.random.categorical(logits, 2, seed=1)
    tf.random.gamma([2], rates, [[1.0], [2.0]]), tf.random.gamma([3], 0.1, dtype=tf.float64, seed=2)
    flat: tf.random.poisson([4], rates), tf.random.poisson([], 3.0, tf.int32, seed=5)
    [tf.random.learned_unigram_candidate_sampler(dims[None], 2, 4, True, 6, seed=1) for _ in range(3)]
    tf.random.fixed_unigram_candidate_sampler(dims[None], 2, 3, True, 5, '', 0.5, 1, unigrams=[9, 1, 4, 2])
    tf.random.uniform_candidate_sampler(dims[None], 2, 3, False, 9), tf.random.all_candidate_sampler([[1]], 1, 3, True)
    tf.random.log_uniform_candidate_sampler(dims[None], 2, 3, True, 900, seed=2)
    !tf.random.uniform([2], dtype=tf.int32)
    !tf.random.uniform([2], 0, 5, tf.uint8)
    !tf.random.categorical(logits, 2, tf.float32)
""")
def test_stateful(line):
    check(line, INPUTS)


@lines("""
    tf.random.stateless_uniform(dims, key, rates, 50), tf.random.stateless_uniform([3], [1, 2], 5, 90, tf.int32)
    [tf.random.stateless_uniform([2], key, None, None, t, alg='philox') for t in (tf.int32, tf.uint32, tf.uint64)]
    tf.random.stateless_normal(dims, key, 1, rates), tf.random.stateless_truncated_normal([4], key, 2, 3, tf.float64)
    tf.random.stateless_gamma(dims, key, rates, 2.0)
    flat: tf.random.stateless_poisson(dims, key, rates), tf.random.stateless_binomial([2, 3], key, [5, 20, 90], 0.3)
    flat: tf.random.stateless_parameterized_truncated_normal(dims, key, 0.5, rates, -1.0, 3.0)
    tf.random.stateless_categorical(logits, 5, key, tf.int32), tf.random.split(key, 3), tf.random.fold_in(key, 7)
    flat: tf.random.experimental.stateless_shuffle(rates, key), tf.random.experimental.stateless_split([1, 2])
    tf.random.experimental.index_shuffle(dims, [1, 2], dims * 5)
    !tf.random.stateless_uniform([2], key, None, 3, tf.int32)
    !tf.random.stateless_normal([2], key, alg='mersenne')
    !tf.random.stateless_normal([2], [1, 2, 3])
""")
def test_stateless(line):
    check(line, INPUTS)


@lines("""
    [tf.random.create_rng_state(seed, 'philox') for seed in (5, -1, 2**130 + 2**63, [1, 2], [1, 2, 3, 4], key)]
    (g := tf.random.Generator.from_seed(1)).normal(dims, 1, 2), g.uniform([2], 1, 9, tf.int32), g.uniform([]), g.state
    (g := tf.random.Generator.from_key_counter(2**63, [1, 2], 1)).truncated_normal([3]), g.key, g.algorithm, g.skip(3)
    (g := tf.random.Generator.from_state([1, 2, 3], 'philox')).uniform_full_int([2]), g.make_seeds(2)
    (g := tf.random.Generator.from_seed(4)).split(2)[1].normal([2]), tf.random.Generator(g).normal([2])
    (g := tf.random.Generator.from_seed(1)).binomial([2, 3], [5.0, 20.0, 90.0], 0.3), g.state
    (g := tf.random.get_global_generator()).reset_from_seed(3), g.normal([2]), g.reset([4, 5, 6]), g.normal([2])
    (g := tf.random.Generator.from_non_deterministic_state()).reset_from_key_counter(1, [2, 3]), g.uniform([2], 1, 3)
    !tf.random.Generator.from_state([1, 2], 'philox')
""")
def test_generators(line):
    check(f"eager: {line}", INPUTS)


def test_the_global_generator_can_be_replaced():
    earlier, generator = tl.random.get_global_generator(), tl.random.Generator.from_seed(1, tl.random.Algorithm.PHILOX)
    tl.random.set_global_generator(generator)
    assert tl.random.get_global_generator() is generator
    tl.random.set_global_generator(earlier)


def test_unigrams_from_a_file(tmp_path):
    (tmp_path / "counts.csv").write_text("a,9\nb,c,1.5\nd,4\n")
    check("tf.random.fixed_unigram_candidate_sampler([[1]], 1, 8, False, 3, path)", {"path": f"{tmp_path}/counts.csv"})


def test_a_saved_generator_goes_on_where_it_stood(tmp_path):
    class Noise:
        def __init__(self):
            self.generator = tl.random.Generator.from_seed(3)

        @tl.function(input_signature=[])
        def __call__(self):
            return self.generator.normal([4])

    noise = Noise()
    first = noise()
    tl.save(noise, tmp_path / "noise")
    second = tl.load(tmp_path / "noise")()
    np.testing.assert_array_equal(second, noise())
    assert not np.array_equal(first, second)
