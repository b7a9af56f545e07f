import numpy as np

from tests.ops.samples import Case, Scenario, samples

FLOAT = {"element_dtype": "float32"}


def contents(ops, items):
    stacked = ops.TensorListStack(input_handle=items, element_shape=-1, **FLOAT)
    return [stacked, ops.TensorListElementShape(input_handle=items, shape_type="int32")]


def on_lists(draw, use):
    """Applies `use(ops, items)` to a full list and to one with gaps. The list itself must not change."""
    rows, declared = draw.floats((draw.pick(3, 40), 2, 3)), draw.pick(-1, [-1, 3], [2, 3])

    def full(ops):
        items = ops.TensorListFromTensor(tensor=rows, element_shape=declared)
        return [use(ops, items), contents(ops, items)]

    def with_gaps(ops):
        items = ops.TensorListReserve(element_shape=declared, num_elements=len(rows), **FLOAT)
        items = ops.TensorListSetItem(input_handle=items, index=1, item=rows[1])
        return [use(ops, items), contents(ops, items)]

    return Scenario(full), Scenario(with_gaps)


@samples("TensorListGetItem")
def _(draw):
    for index in (0, 1, 40):
        arguments = {"index": index, "element_shape": -1, **FLOAT}
        yield from on_lists(draw, lambda ops, items, a=arguments: ops.TensorListGetItem(input_handle=items, **a))


@samples("TensorListSetItem")
def _(draw):
    for index, grows in ((2, False), (41, False), (1100, True)):
        given = {"index": index, "item": draw.floats((2, 3)), "resize_if_index_out_of_bounds": grows}
        yield from on_lists(draw, lambda ops, x, a=given: contents(ops, ops.TensorListSetItem(input_handle=x, **a)))


@samples("TensorListPopBack")
def _(draw):
    def pop(ops, items):
        rest, item = ops.TensorListPopBack(input_handle=items, element_shape=[2, 3], **FLOAT)
        return [item, contents(ops, ops.TensorListResize(input_handle=rest, size=45))]

    yield from on_lists(draw, pop)


@samples("TensorListPushBack")
def _(draw):
    rows = draw.floats((3, 2))
    for capacity, shape in ((-1, -1), (3, [2]), (2, [2]), (-1, [5])):

        def run(ops, capacity=capacity, shape=shape):
            items = ops.EmptyTensorList(element_shape=shape, max_num_elements=capacity, **FLOAT)
            for row in rows:
                items = ops.TensorListPushBack(input_handle=items, tensor=row)
            return [ops.TensorListLength(input_handle=items), contents(ops, items)]

        yield Scenario(run)


@samples("TensorListGather")
def _(draw):
    given = {"indices": draw.ints((draw.int(0, 4),), low=0, high=2), "element_shape": [2, 3], **FLOAT}
    yield from on_lists(draw, lambda ops, items: ops.TensorListGather(input_handle=items, **given))


@samples("TensorListScatterIntoExistingList")
def _(draw):
    # No index leaves a gap past the end: TensorFlow fills one with empty vectors, which it then cannot stack.
    given = {"tensor": draw.floats((2, 2, 3)), "indices": [draw.int(1, 3), 0]}
    yield from on_lists(draw, lambda ops, x: contents(ops, getattr(ops, draw.op)(input_handle=x, **given)))


@samples("TensorListScatter", "TensorListScatterV2")
def _(draw):
    given = {"tensor": draw.floats((2, 3)), "indices": [3, 1], "element_shape": -1}
    for extra in ({"num_elements": n} for n in (-1, 6, 2)) if draw.op.endswith("V2") else [{}]:
        yield Scenario(lambda ops, extra=extra: contents(ops, getattr(ops, draw.op)(**given, **extra)))


@samples("TensorListConcatV2")
def _(draw):
    given = {"element_shape": -1, "leading_dims": np.zeros(0, np.int64), **FLOAT}
    yield from on_lists(draw, lambda ops, items: ops.TensorListConcatV2(input_handle=items, **given))
    piece = draw.floats((3, 2))
    for leading, asked in (([1, 3, 2], -1), ([1], [-1, 2]), ([0, 9, 1], [3, 2]), ([], [2, 2])):

        def unset_pieces(ops, leading=leading, asked=asked):
            items = ops.TensorListReserve(element_shape=[-1, 2], num_elements=3, **FLOAT)
            items = ops.TensorListSetItem(input_handle=items, index=1, item=piece)
            lengths = np.array(leading, np.int64)
            return ops.TensorListConcatV2(input_handle=items, element_shape=asked, leading_dims=lengths, **FLOAT)

        yield Scenario(unset_pieces)


@samples("TensorListSplit")
def _(draw):
    tensor = draw.floats((5, 2))
    for lengths in ([2, 0, 3], [2, 2]):

        def run(ops, lengths=lengths):
            items = ops.TensorListSplit(tensor=tensor, element_shape=[-1, 2], lengths=np.array(lengths))
            return ops.TensorListConcat(input_handle=items, **FLOAT)

        yield Scenario(run)


@samples("OptionalGetValue")
def _(draw):
    value = draw.floats()
    for full in (True, False):

        def run(ops, full=full):
            optional = ops.OptionalFromValue(components=[value]) if full else ops.OptionalNone()
            got = ops.OptionalGetValue(optional=optional, output_types=["float32"], output_shapes=[value.shape])
            return [got, ops.OptionalHasValue(optional=optional)]

        yield Scenario(run)


@samples("Assert")
def _(draw):
    yield Case(True, [draw.floats()])
    yield Case(False, [draw.strings(alphabet=b"ab"), draw.ints()], summarize=draw.int(0, 4))
    yield Case((True, True), [draw.ints()])


def two_lists(contents, ops):
    lists = [ops.TensorListFromTensor(tensor=rows, element_shape=[2]) for rows in contents]
    return ops.Pack(values=lists)


def each_of(ops, lists):
    return [contents(ops, items) for items in ops.Unpack(value=lists, num=2)]


@samples("TensorListConcatLists")
def _(draw):
    a, b = ([draw.floats((draw.int(0, 3), 2)) for _ in range(2)] for _ in range(2))

    def joined(ops):
        return each_of(ops, ops.TensorListConcatLists(input_a=two_lists(a, ops), input_b=two_lists(b, ops), **FLOAT))

    yield Scenario(joined)


@samples("TensorListPushBackBatch")
def _(draw):
    rows = [draw.floats((draw.int(0, 3), 2)) for _ in range(2)]
    for shape in ((2, 2), (3, 2), (2, 3)):
        items = draw.floats(shape)
        yield Scenario(
            lambda ops, x=items: each_of(ops, ops.TensorListPushBackBatch(input_handles=two_lists(rows, ops), tensor=x))
        )


@samples(
    "EmptyTensorMap", *(f"TensorMap{verb}" for verb in ("Insert", "Lookup", "Erase", "HasKey", "Size", "StackKeys"))
)
def _(draw):
    first, second = draw.pick((1, 2), (b"a", b"b"), ([1.0, 2.0], [1.0, 3.0]))
    old, new = draw.floats(), draw.floats()

    def use(ops, erased=second):
        held = ops.TensorMapInsert(input_handle=ops.EmptyTensorMap(), key=first, value=old)
        fuller = ops.TensorMapInsert(input_handle=held, key=second, value=old)
        fuller = ops.TensorMapInsert(input_handle=fuller, key=first, value=new)
        rest = ops.TensorMapErase(input_handle=fuller, key=erased, value_dtype="float32")
        return [
            [ops.TensorMapLookup(input_handle=x, key=first, value_dtype="float32") for x in (held, fuller, rest)],
            [ops.TensorMapHasKey(input_handle=x, key=second) for x in (held, fuller, rest)],
            [ops.TensorMapSize(input_handle=x) for x in (held, fuller, rest)],
            ops.TensorMapStackKeys(input_handle=rest, key_dtype=ops.Identity(input=first).dtype.name),
        ]

    yield Scenario(use)
    yield Scenario(lambda ops: use(ops, erased=first))
    yield Scenario(lambda ops: ops.TensorMapStackKeys(input_handle=ops.EmptyTensorMap(), key_dtype="int32"))
