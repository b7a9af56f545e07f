from tests.ops.samples import Case, samples


@samples("ShardedFilename")
def _(draw):
    yield Case(b"dir/part", draw.int(-1, 10**6), 7)
    yield Case(b"part", (1, 2), 7)


@samples("ShardedFilespec")
def _(draw):
    yield Case(b"dir/part", draw.int(0, 99))
