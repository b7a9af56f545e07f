"""`Dataset`. Each method applies one of the dataset ops, so it works eagerly, in traces and in graphs."""

import builtins
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tensorlet.api.data import elements, generators, stored_specs
from tensorlet.api.data.elements import ContainerSpec
from tensorlet.api.data.fingerprints import Recipe, fingerprint
from tensorlet.api.data.functions import ElementFunction, as_scalar, plainly, with_state
from tensorlet.api.data.iterators import Iterator, NumpyIterator
from tensorlet.api.data.options import Options, serialized
from tensorlet.api.data.padding import padding
from tensorlet.api.effects import effect
from tensorlet.api.random.seeds import get_seed
from tensorlet.core import dtypes, errors, nest, registry, shapes
from tensorlet.core.apply import apply, convert, current_mode, device, raw
from tensorlet.core.composites import RaggedTensorSpec, SparseTensor
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.functions import autograph
from tensorlet.functions.wrappers import Wrapper
from tensorlet.ops.datasets.dataset import AUTOTUNE, INFINITE, UNKNOWN

Name = str | None
_PRIOR_COUNT = 10.0  # How often each class is taken to have been seen before its share is first estimated.
_NUMBER = TensorSpec((), dtypes.int64)


def int64(value: Any) -> Any:
    tensor = convert(value, dtypes.int64)
    return raw.Cast(tensor, DstT=dtypes.int64) if tensor.dtype is dtypes.int32 else tensor


def paths(value: Any) -> Tensor:
    """Strings from paths, alone or in a list."""

    def spelled(path: Any) -> Any:
        return os.fspath(path) if isinstance(path, os.PathLike) else path

    tensor = convert(nest.map_structure(spelled, value), dtypes.string)
    if tensor.dtype is not dtypes.string:
        raise errors.BadTypeError(f"paths must be strings, not {tensor.dtype}")
    return tensor


def _seeds(seed: Any) -> tuple[Any, Any]:
    if isinstance(seed, Tensor) and seed.fact.value is None:
        return get_seed(1)[0], int64(seed) % dtypes.int32.max
    return get_seed(seed)


def _batch_size(batch_size: Any, drop_remainder: Any) -> shapes.Dim:
    """The size of every batch, if that is known."""
    drops, size = convert(drop_remainder).fact.value, convert(batch_size).fact.scalar()
    return size if drops is not None and drops.all() and size and size > 0 else None


class Dataset(Wrapper):
    """A lazy sequence of elements: tensors, sparse or ragged ones too, alone or in tuples and dicts.

    The methods are those of `tf.data.Dataset`. Each gives a new dataset, and nothing is read until it is iterated.
    """

    element_spec: Any = None
    _options = Options()

    def __init__(self, variant: Tensor, element_spec: Any) -> None:
        self.wrapped, self.element_spec = variant, element_spec
        self._recipe: Recipe | Tensor = variant

    @classmethod
    def _wrap(cls, variant: Tensor, spec: Any) -> "Dataset":
        """What its methods give. That is a plain dataset also for a reader, whose constructor takes other arguments."""
        return Dataset(variant, spec)

    @classmethod
    def _make(cls, op: str, spec: Any, /, *inputs: Any, **attrs: Any) -> "Dataset":
        """Applies an op whose elements have this spec. Its inputs may be datasets."""
        sources = [leaf for leaf in nest.flatten(inputs) if isinstance(leaf, Dataset)]
        declared = registry.lookup(op).signature.attrs
        attrs |= {name: value for name, value in elements.attrs(spec).items() if name in declared}
        with device(None):
            unboxed = nest.map_structure(lambda leaf: leaf.wrapped if isinstance(leaf, Dataset) else leaf, inputs)
            dataset = cls._wrap(apply(op, *unboxed, **attrs), spec)
        made_of = [leaf._recipe if isinstance(leaf, Dataset) else leaf for leaf in nest.flatten(inputs)]
        dataset._recipe = Recipe(op, made_of, attrs)
        for source in sources:
            if source._options is not Dataset._options:
                dataset._options = dataset._options.merge(source._options)
        return dataset

    def _become(self, dataset: "Dataset") -> None:
        """How a reader's constructor takes on the dataset that it has made."""
        vars(self).update(vars(dataset))

    def _then(self, op: str, /, *inputs: Any, **attrs: Any) -> "Dataset":
        """Applies an op that keeps the kind of elements."""
        return self._make(op, self.element_spec, self, *inputs, **attrs)

    def type_spec(self) -> ContainerSpec:
        return DatasetSpec(self.element_spec)

    # Sources

    @classmethod
    def from_tensors(cls, tensors: Any, name: Name = None) -> "Dataset":
        """One element."""
        spec = elements.spec_of(element := elements.normalized(tensors))
        return cls._make("TensorDataset", spec, elements.encode(element, spec))

    @classmethod
    def from_tensor_slices(cls, tensors: Any, name: Name = None) -> "Dataset":
        """An element for each row of the tensors, which must have as many rows."""
        whole = elements.spec_of(element := elements.normalized(tensors))
        spec, flat = elements.unbatched(whole), elements.encode(element, whole, by_rows=True)
        if len(counts := {shape[0] for tensor in flat if (shape := tensor.fact.shape)} - {None}) > 1:
            raise errors.BadValueError(f"the tensors must have as many rows, but have {errors.choices(counts)}")
        return cls._make("TensorSliceDataset", spec, flat)

    @classmethod
    def from_generator(
        cls,
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[Any] | None = None,
        output_signature: Any = None,
        name: Name = None,
    ) -> "Dataset":
        """What `generator(*args)` yields, checked against the signature. It is called anew for each pass."""
        spec = generators.signature(output_types, output_shapes, output_signature)
        return cls._make("_TlGeneratorDataset", spec, generators.source(generator, spec), list(args or ()))

    @classmethod
    def range(cls, *args: Any, output_type: Any = dtypes.int64, name: Name = None) -> "Dataset":
        """The numbers of Python's `range` of the same arguments."""
        if not 1 <= len(args) <= 3:
            raise errors.BadValueError(f"range takes 1 to 3 numbers, not {len(args)}")
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        return cls._make("RangeDataset", TensorSpec((), output_type), *map(int64, bounds))

    @classmethod
    def counter(cls, start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: Name = None) -> "Dataset":
        """Counts for ever."""
        first, stride = convert(start, dtype := dtypes.as_dtype(dtype)), convert(step, dtype)
        return cls.from_tensors(0).repeat().scan(first, lambda count, _: (count + stride, count))

    @classmethod
    def random(cls, seed: Any = None, rerandomize_each_iteration: bool | None = None, name: Name = None) -> "Dataset":
        """Endless random integers below 2**32."""
        varies, own = bool(rerandomize_each_iteration), raw.DummySeedGenerator()
        return cls._make("RandomDatasetV2", _NUMBER, *_seeds(seed), own, rerandomize_each_iteration=varies)

    @classmethod
    def list_files(
        cls, file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: Name = None
    ) -> "Dataset":
        """The paths that match one pattern or several, shuffled unless `shuffle` is False."""
        found = raw.MatchingFiles(patterns := paths(file_pattern))
        count = raw.Size(found, out_type=dtypes.int64)
        raw.Assert(count > 0, ["No files matched the pattern", patterns])
        dataset = cls.from_tensor_slices(found)
        return dataset if shuffle is False else dataset.shuffle(raw.Maximum(count, 1), seed)

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: Name = None) -> "Dataset":
        """Elements that hold one of each dataset's, nested as the datasets are, until the shortest ends."""
        if bool(args) == (datasets is not None):
            raise errors.BadTypeError("give the datasets either by position or as datasets=")
        structure = datasets if not args else args[0] if len(args) == 1 else args
        sources = elements.leaves_like(structure, structure)
        if not sources or not all(isinstance(source, Dataset) for source in sources):
            raise errors.BadTypeError(f"zip takes datasets in tuples and dicts, not {structure!r:.200}")
        spec = nest.map_structure(lambda source: source.element_spec, structure)
        return sources[0]._make("ZipDataset", spec, sources)  # type: ignore[no-any-return]

    @classmethod
    def choose_from_datasets(
        cls, datasets: Sequence["Dataset"], choice_dataset: "Dataset", stop_on_empty_dataset: bool = True
    ) -> "Dataset":
        """For each number in `choice_dataset`, the next element of the dataset at that position."""
        if not datasets:
            raise errors.BadValueError("datasets must not be empty")
        spec = datasets[0].element_spec
        for other in datasets:
            spec = elements.relaxed(spec, other.element_spec)
        inputs = choice_dataset, list(datasets)
        return cls._make("DirectedInterleaveDataset", spec, *inputs, stop_on_empty_dataset=stop_on_empty_dataset)

    @classmethod
    def sample_from_datasets(
        cls,
        datasets: Sequence["Dataset"],
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> "Dataset":
        """Each element from a dataset that is drawn by the weights: a list, a tensor or a dataset of tensors."""
        if not isinstance(weights, Dataset):
            weights = convert([1.0] * len(datasets) if weights is None else weights, dtypes.float32)
            if not shapes.compatible(weights.fact.shape, (len(datasets),)):
                raise errors.BadValueError(f"there are {len(datasets)} datasets, but weights of shape {weights.shape}")
            if (known := weights.fact.value) is not None and (known > 0).any():
                # One that is never drawn never ends, and would keep the others' end from coming.
                datasets, weights = list(itertools.compress(datasets, known > 0)), known[known > 0]
            if len(datasets) == 1:
                return datasets[0]
            weights = cls.from_tensors(weights).repeat()

        def draw(chances: Tensor, seeds: Tensor) -> Any:
            return raw.StatelessMultinomial(raw.ExpandDims(raw.Log(chances), 0), 1, seeds)[0, 0]

        choices = cls.zip(weights, cls.random(seed, rerandomize_each_iteration).batch(2)).map(draw)
        return cls.choose_from_datasets(datasets, choices, stop_on_empty_dataset)

    # Functions of elements

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: Name = None,
    ) -> "Dataset":
        """The function's result for each element, in order. It is traced and compiled once."""
        return self._map(ElementFunction(map_func, self.element_spec), num_parallel_calls)

    def _map(self, traced: ElementFunction, num_parallel_calls: Any = None) -> "Dataset":
        op, calls = ("MapDataset", []) if num_parallel_calls is None else ("ParallelMapDatasetV2", [num_parallel_calls])
        inputs = self, traced.captures, *map(int64, calls)
        return self._make(op, traced.spec, *inputs, f=traced.function, preserve_cardinality=True)

    def filter(self, predicate: Callable[..., Any], name: Name = None) -> "Dataset":
        """The elements of which the predicate holds."""
        return self._testing("FilterDataset", predicate)

    def take_while(self, predicate: Callable[..., Any], name: Name = None) -> "Dataset":
        """The elements before the first of which the predicate does not hold."""
        return self._testing("TakeWhileDataset", predicate)

    def _testing(self, op: str, predicate: Callable[..., Any]) -> "Dataset":
        traced = ElementFunction(predicate, self.element_spec, as_scalar(dtypes.bool_, "the predicate"))
        return self._then(op, traced.captures, predicate=traced.function)

    def flat_map(self, map_func: Callable[..., "Dataset"], name: Name = None) -> "Dataset":
        """The elements of the datasets that the function makes of each element, one dataset after another."""
        traced = _giving_datasets(map_func, self.element_spec)
        return self._make("FlatMapDataset", traced.spec.element_spec, self, traced.captures, f=traced.function)

    def interleave(
        self,
        map_func: Callable[..., "Dataset"],
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> "Dataset":
        """As `flat_map`, but `cycle_length` datasets take turns to give `block_length` elements."""
        traced = _giving_datasets(map_func, self.element_spec)
        lengths = AUTOTUNE if cycle_length is None else cycle_length, 1 if block_length is None else block_length
        inputs = self, traced.captures, *map(int64, lengths)
        op = "InterleaveDataset" if num_parallel_calls is None else "ParallelInterleaveDatasetV4"
        tuning = () if num_parallel_calls is None else map(int64, (AUTOTUNE, AUTOTUNE, num_parallel_calls))
        return self._make(op, traced.spec.element_spec, *inputs, *tuning, f=traced.function)

    def scan(self, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: Name = None) -> "Dataset":
        """As `map`, with a state: `scan_func(state, element)` returns the next state and the new element."""
        traced, state = with_state(scan_func, initial_state, self.element_spec, has_output=True)
        inputs = self, state, traced.captures
        return self._make("ScanDataset", traced.spec[1], *inputs, f=traced.function, preserve_cardinality=True)

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: Name = None) -> Any:
        """The last state, where `reduce_func(state, element)` returns the next."""
        traced, state = with_state(reduce_func, initial_state, self.element_spec, has_output=False)
        spec = traced.spec[0]
        flat = raw.ReduceDataset(self.wrapped, state, traced.captures, f=traced.function, **elements.attrs(spec))
        return elements.decode(spec, iter(flat))

    def apply(self, transformation_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        """`transformation_func(self)`."""
        if not isinstance(result := transformation_func(self), Dataset):
            raise errors.BadTypeError(f"transformation_func must return a dataset, not {result!r:.200}")
        return result

    # Batches and windows

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> "Dataset":
        """Stacks so many elements into one."""
        spec = elements.batched(self.element_spec, _batch_size(batch_size, drop_remainder))
        return self._make("BatchDatasetV2", spec, self, int64(batch_size), drop_remainder)

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> "Dataset":
        """As `batch`, with each element padded to a shape. A size of None is the largest in the batch."""
        sizes, fillers, padded = padding(self.element_spec, padded_shapes, padding_values)
        spec = elements.batched(padded, _batch_size(batch_size, drop_remainder))
        return self._make("PaddedBatchDatasetV2", spec, self, int64(batch_size), sizes, fillers, drop_remainder)

    def ragged_batch(
        self, batch_size: Any, drop_remainder: Any = False, row_splits_dtype: Any = dtypes.int64, name: Name = None
    ) -> "Dataset":
        """As `batch`, but tensors with open sizes become ragged."""

        def encode(element: Any) -> tuple[Any, list[Tensor]]:
            pairs = [_as_ragged(leaf, row_splits_dtype) for leaf in nest.flatten(element)]
            values, specs = builtins.zip(*pairs, strict=True)
            return nest.pack_sequence_as(element, specs), elements.encode(values, specs)

        return self._recoded(encode).batch(batch_size, drop_remainder)

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: Name = None) -> "Dataset":
        """As `batch`, but dense tensors of up to `row_shape` become a sparse one. A size of None is the largest."""
        wanted = int64([-1 if size is None else size for size in row_shape])

        def as_sparse(row: Tensor) -> SparseTensor:
            sizes = raw.Shape(row, out_type=dtypes.int64)
            raw.Assert(raw.All((sizes <= wanted) | (wanted < 0), 0), ["An element is larger than row_shape:", sizes])
            indices = raw.Where(raw.Fill(sizes, True))
            return SparseTensor(indices, raw.Reshape(row, [-1]), raw.Maximum(sizes, wanted))

        return self.map(as_sparse).batch(batch_size)

    def _recoded(self, encode: Callable[[Any], tuple[Any, list[Tensor]]]) -> "Dataset":
        """The same elements as other flat tensors."""
        return self._map(ElementFunction(lambda element: element, (self.element_spec,), encode))

    def unbatch(self, name: Name = None) -> "Dataset":
        """An element for each row of each element."""
        spec = self.element_spec
        source = self
        if not elements.is_dense(spec):
            source = self._recoded(lambda batch: plainly(elements.encode(batch, spec, by_rows=True)))
        return self._make("UnbatchDataset", elements.unbatched(spec), source)

    def rebatch(self, batch_size: Any, drop_remainder: Any = False, name: Name = None) -> "Dataset":
        """The same rows in batches of another size, or of several sizes in turn."""
        spec, sizes = self.element_spec, int64(batch_size)
        if not elements.is_dense(spec):
            return self.unbatch().batch(batch_size, drop_remainder)
        spec = elements.batched(elements.unbatched(spec), _batch_size(sizes, drop_remainder))
        return self._make("RebatchDatasetV2", spec, self, sizes, drop_remainder)

    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False, name: Name = None
    ) -> "Dataset":
        """Windows of `size` elements that start every `shift`. Each component of a window is a dataset."""
        numbers = map(int64, (size, size if shift is None else shift, stride))
        return self._make(
            "WindowDataset", nest.map_structure(DatasetSpec, self.element_spec), self, *numbers, drop_remainder
        )

    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[[Tensor, "Dataset"], "Dataset"],
        window_size: Any = None,
        window_size_func: Callable[[Tensor], Any] | None = None,
        name: Name = None,
    ) -> "Dataset":
        """Gathers elements of one key into windows, and gives the elements of `reduce_func(key, window)`."""
        if (window_size is None) == (window_size_func is None):
            raise errors.BadValueError("give either window_size or window_size_func")
        size_of = window_size_func or (lambda key: int64(window_size))
        traced = {
            "key_func": ElementFunction(key_func, self.element_spec, as_scalar(dtypes.int64, "key_func")),
            "reduce_func": _giving_datasets(reduce_func, (_NUMBER, self.type_spec())),
            "window_size_func": ElementFunction(size_of, _NUMBER, as_scalar(dtypes.int64, "window_size_func")),
        }
        return self._make(
            "GroupByWindowDataset",
            traced["reduce_func"].spec.element_spec,
            self,
            *(part.captures for part in traced.values()),
            **{role: part.function for role, part in traced.items()},
        )

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: Name = None,
    ) -> "Dataset":
        """Padded batches of elements of similar lengths. Each boundary is the first length of the next bucket."""
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise errors.BadValueError("bucket_batch_sizes must be one longer than bucket_boundaries")
        boundaries, batch_sizes = int64(list(bucket_boundaries)), int64(list(bucket_batch_sizes))

        def bucket_of(*element: Any) -> Any:
            return raw.Sum(
                raw.Cast(boundaries <= int64(autograph.convert(element_length_func)(*element)), DstT=dtypes.int64), 0
            )

        def batch(bucket: Tensor, members: Dataset) -> Dataset:
            if no_padding:
                return members.batch(batch_sizes[bucket], drop_remainder)
            sizes = padding(self.element_spec, padded_shapes, padding_values)[0]
            if pad_to_bucket_boundary:
                complaint = "With pad_to_bucket_boundary, every length must be below the last boundary"
                raw.Assert(bucket < len(bucket_boundaries), [complaint])
                longest = raw.Pad(boundaries, [[0, 1]])[bucket] - 1
                sizes = [convert([longest if n < 0 else n for n in s.fact.known_ints() or ()], s.dtype) for s in sizes]
            wanted = nest.pack_sequence_as(self.element_spec, sizes)
            return members.padded_batch(batch_sizes[bucket], wanted, padding_values, drop_remainder)

        return self.group_by_window(bucket_of, batch, window_size_func=lambda bucket: batch_sizes[bucket])

    # Choice and order

    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = True, name: Name = None
    ) -> "Dataset":
        """Draws each element from a buffer of the next ones. With a seed, the order is TensorFlow's."""
        inputs = int64(buffer_size), *_seeds(seed), raw.DummySeedGenerator()
        return self._then("ShuffleDatasetV3", *inputs, reshuffle_each_iteration=reshuffle_each_iteration is not False)

    def repeat(self, count: Any = None, name: Name = None) -> "Dataset":
        """So many passes, by default without end."""
        return self._then("RepeatDataset", int64(-1 if count is None else count))._obeying_options()

    def take(self, count: Any, name: Name = None) -> "Dataset":
        """The first elements."""
        return self._then("TakeDataset", int64(count))

    def skip(self, count: Any, name: Name = None) -> "Dataset":
        """All but the first elements."""
        return self._then("SkipDataset", int64(count))

    def shard(self, num_shards: Any, index: Any, name: Name = None) -> "Dataset":
        """Every `num_shards`th element, from the one at `index`."""
        return self._then("ShardDataset", int64(num_shards), int64(index))

    def concatenate(self, dataset: "Dataset", name: Name = None) -> "Dataset":
        """Its elements and then the other's."""
        spec = elements.relaxed(self.element_spec, dataset.element_spec)
        return self._make("ConcatenateDataset", spec, self, dataset)

    def enumerate(self, start: Any = 0, name: Name = None) -> "Dataset":
        """Pairs of a count and an element."""
        return self.zip(self.range(start, dtypes.int64.max), self)

    def unique(self, name: Name = None) -> "Dataset":
        """The first of each value, for elements that are one tensor of integers or strings."""
        return self._then("UniqueDataset")

    def rejection_resample(
        self,
        class_func: Callable[..., Any],
        target_dist: Any,
        initial_dist: Any = None,
        seed: Any = None,
        name: Name = None,
    ) -> "Dataset":
        """Pairs of a class and an element, with so many left out at random that the classes have the target's shares.

        Without `initial_dist`, their shares in this dataset are estimated as it goes.
        """
        target = convert(target_dist, dtypes.float32)

        def judge(counts: Tensor, pair: tuple[Any, Tensor]) -> Any:
            element, number = pair
            label = convert(autograph.convert(class_func)(*elements.arguments(element)))
            counts = counts + raw.OneHot(label, raw.Size(target), 1.0, 0.0)
            ratios = raw.DivNoNan(target, counts if initial_dist is None else convert(initial_dist, dtypes.float32))
            is_kept = raw.Cast(number, DstT=dtypes.float32) / 2.0**32 < ratios[label] / raw.Max(ratios, 0)
            return counts, (is_kept, label, element)

        judged = self.zip(self, self.random(seed, True)).scan(raw.OnesLike(target) * _PRIOR_COUNT, judge)
        return judged.filter(lambda is_kept, *_: is_kept).map(lambda _, label, element: (label, element))

    def ignore_errors(self, log_warning: bool = False, name: Name = None) -> "Dataset":
        """Leaves out the elements that fail."""
        return self._then("IgnoreErrorsDataset", log_warning=log_warning)

    def cache(self, filename: Any = "", name: Name = None) -> "Dataset":
        """Keeps the first whole pass for later ones: in memory or, for other processes too, in a file."""
        return self._then("CacheDatasetV2", paths(filename), raw.DummyMemoryCache())

    def prefetch(self, buffer_size: Any, name: Name = None) -> "Dataset":
        """Makes up to so many elements ahead, in a thread that ends with the iterator."""
        return self._then("PrefetchDataset", int64(AUTOTUNE if buffer_size is None else buffer_size))

    def with_options(self, options: Options, name: Name = None) -> "Dataset":
        """The same dataset, with these options merged into its own."""
        dataset = self._wrap(self.wrapped, self.element_spec)
        dataset._options, dataset._recipe = self._options.merge(options), self._recipe
        return dataset._obeying_options()

    def _obeying_options(self) -> "Dataset":
        """The op holds only for the stages before it, so each later stage that could differ gets one too."""
        options = b"" if self._options is Dataset._options else serialized(self._options)
        return self._then("OptionsDataset", serialized_options=options) if options else self

    def options(self) -> Options:
        """A copy of its options."""
        return Options().merge(self._options)

    # Files

    def save(
        self,
        path: Any,
        compression: str | None = None,
        shard_func: Callable[..., Any] | None = None,
        checkpoint_args: Any = None,
    ) -> Any:
        """Writes one pass to a folder, in TensorFlow's format. `shard_func` gives the number of an element's file."""
        if checkpoint_args:
            raise errors.UnimplementedError("checkpoint_args is not supported: iterators have no checkpoints")
        folder, spec = os.fsdecode(path), stored_specs.encoded(self.element_spec)
        shard_of = _sharding(shard_func or (lambda *_: 0), self.element_spec)
        attrs = {"compression": compression or "", "shard_func": shard_of.function, "use_shard_func": bool(shard_func)}
        with device(None):
            operation = effect(None, "SaveDataset", self.wrapped, folder, shard_of.captures, **attrs)
        stored_specs.write(folder, spec)  # After the elements, so that a pass that fails spoils no earlier dataset.
        return operation

    @classmethod
    def load(
        cls,
        path: Any,
        element_spec: Any = None,
        compression: str | None = None,
        reader_func: Callable[["Dataset"], "Dataset"] | None = None,
        wait: bool = False,
    ) -> "Dataset":
        """What `save` wrote, here or in TensorFlow. `reader_func` joins the dataset of shards, by default in turns."""
        if wait:
            raise errors.UnimplementedError("wait is for the tf.data service, which is not supported")
        spec = stored_specs.read(os.fsdecode(path)) if element_spec is None else element_spec
        reader = _joining(reader_func, spec)
        attrs = {"compression": compression or "", "reader_func": reader.function}
        return cls._make("LoadDataset", spec, paths(path), reader.captures, **attrs)

    def snapshot(
        self,
        path: Any,
        compression: str | None = "AUTO",
        reader_func: Callable[["Dataset"], "Dataset"] | None = None,
        shard_func: Callable[..., Any] | None = None,
        name: Name = None,
    ) -> "Dataset":
        """Keeps the first whole pass under a folder, for every process that makes the same pipeline."""
        if shard_func is None:
            count = os.cpu_count() or 1
            numbered = self.enumerate().snapshot(path, compression, reader_func, lambda index, _: index % count)
            return numbered.map(lambda _, element: element)
        reader, shard_of = _joining(reader_func, self.element_spec), _sharding(shard_func, self.element_spec)
        number = fingerprint([self._recipe, shard_of.function, shard_of.captures, compression])
        attrs = {"reader_func": reader.function, "shard_func": shard_of.function, "hash_valid": True, "hash": number}
        inputs = paths(path), reader.captures, shard_of.captures
        return self._then("SnapshotDatasetV2", *inputs, compression=compression or "", **attrs)

    # Reading

    def __iter__(self) -> Iterator:
        with device(None):
            return Iterator.over(self.wrapped, self.element_spec)

    def as_numpy_iterator(self) -> NumpyIterator:
        """An iterator that gives read-only NumPy arrays."""
        if not current_mode().is_eager:
            raise errors.BadStateError("as_numpy_iterator cannot be used in a traced function or a graph")
        return NumpyIterator(iter(self))

    def get_single_element(self, name: Name = None) -> Any:
        """The element of a dataset that has exactly one."""
        flat = raw.DatasetToSingleElement(self.wrapped, **elements.attrs(self.element_spec))
        return elements.decode(self.element_spec, iter(flat))

    def cardinality(self) -> Any:
        """The number of elements, `INFINITE_CARDINALITY` or, if only a pass could tell, `UNKNOWN_CARDINALITY`."""
        return raw.DatasetCardinality(self.wrapped)

    def __len__(self) -> int:
        if not current_mode().is_eager:
            raise errors.BadTypeError("a dataset has no len in a traced function or a graph; use its cardinality")
        if (count := int(self.cardinality())) in (INFINITE, UNKNOWN):
            raise errors.BadTypeError(f"the dataset {'is infinite' if count == INFINITE else 'has an unknown length'}")
        return count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<{type(self).__name__} element_spec={self.element_spec}>"


class DatasetSpec(ContainerSpec):
    """The spec of a dataset."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        if shapes.as_shape(dataset_shape) != ():
            raise errors.UnimplementedError("datasets cannot be batched, so dataset_shape must be that of a scalar")
        super().__init__(element_spec)

    def wrap(self, tensor: Tensor) -> Dataset:
        return Dataset(tensor, self.element_spec)


def _giving_datasets(python: Callable[..., Any], takes: Any) -> ElementFunction:
    traced = ElementFunction(python, takes)
    if not isinstance(traced.spec, DatasetSpec):
        raise errors.BadTypeError(f"the function must return a dataset, not {traced.spec}")
    return traced


def _sharding(shard_func: Callable[..., Any], spec: Any) -> ElementFunction:
    return ElementFunction(shard_func, spec, lambda shard: as_scalar(dtypes.int64, "shard_func")(int64(shard)))


def _joining(reader_func: Callable[[Dataset], Dataset] | None, spec: Any) -> ElementFunction:
    def in_turns(shards: Dataset) -> Dataset:
        return shards.interleave(lambda shard: shard, os.cpu_count() or 1)

    return _giving_datasets(reader_func or in_turns, DatasetSpec(DatasetSpec(spec)))


def _as_ragged(value: Any, splits_dtype: Any) -> tuple[Any, Any]:
    """A tensor with an open size and its spec, with ragged axes up to the last such size. Other values as they are."""
    shape = value.fact.shape if isinstance(value, Tensor) else None
    if shape is None or None not in shape:
        return value, elements.spec_of(value)
    rank = max(axis for axis, size in builtins.enumerate(shape) if size is None)
    spec = RaggedTensorSpec(shape, value.dtype, rank, splits_dtype)
    sizes = raw.Shape(value, out_type=spec.row_splits_dtype)
    counts = raw.Cumprod(sizes, 0)
    splits = [raw.Range(0, counts[axis] + 1, 1) * sizes[axis + 1] for axis in builtins.range(rank)]
    return spec.join([raw.Reshape(value, [counts[rank], *shape[rank + 1 :]]), *splits]), spec
