// Sums some vectors' worth of columns over the picks [begin, end). Only the last vector may have fewer lanes.
INLINE void F(sum_plainly)(Vector *sums, const Bags *b, const T *columns, int64_t begin, int64_t end, int vectors,
                           int64_t lanes) {
    UNROLL
    for (int v = 0; v < vectors; v++) sums[v] = splat(0);
    for (int64_t i = begin; i < end; i++) {
        const T *row = columns + b->ids[i] * b->width;
        T weight = b->weights ? ((const T *)b->weights)[i] : 1;
        const T *later = columns + b->ids[min(i + PREFETCH_DISTANCE, b->count - 1)] * b->width;
        __builtin_prefetch(later + (vectors - 1) * LANES + lanes - 1);  // A row need not start a cache line.
        UNROLL
        for (int v = 0; v < vectors; v++) {
            __builtin_prefetch(later + v * LANES);
            sums[v] += weight * load_part(row + v * LANES, v == vectors - 1 ? lanes : LANES);
        }
    }
}

static void F(sum_halves)(Vector *sums, const Bags *b, const T *columns, int64_t begin, int64_t end, int vectors,
                          int64_t lanes) {
    if (end - begin <= MAX_PLAIN_SUM) {
        if (vectors == TILE_VECTORS)
            F(sum_plainly)(sums, b, columns, begin, end, TILE_VECTORS, LANES);
        else
            F(sum_plainly)(sums, b, columns, begin, end, vectors, lanes);
        return;
    }
    Vector others[TILE_VECTORS];
    F(sum_halves)(sums, b, columns, begin, (begin + end) / 2, vectors, lanes);
    F(sum_halves)(others, b, columns, (begin + end) / 2, end, vectors, lanes);
    for (int v = 0; v < vectors; v++) sums[v] += others[v];
}

INLINE void F(combine_tile)(T *y, const Bags *b, int64_t row, int64_t column, T divisor, int vectors, int64_t lanes) {
    const T *columns = (const T *)b->table + column;
    int64_t begin = b->splits[row], end = b->splits[row + 1];
    Vector sums[TILE_VECTORS], long_sums[TILE_VECTORS];
    if (end - begin <= MAX_PLAIN_SUM) {
        F(sum_plainly)(sums, b, columns, begin, end, vectors, lanes);
    } else {
        F(sum_halves)(long_sums, b, columns, begin, end, vectors, lanes);
        UNROLL
        for (int v = 0; v < vectors; v++) sums[v] = long_sums[v];
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
        store_part(y + column + v * LANES, sums[v] / divisor, v == vectors - 1 ? lanes : LANES);
}

static bool F(combine)(const Call *c, const void *context, int64_t begin, int64_t end) {
    const Bags *b = context;
    for (int64_t row = begin; row < end; row++) {
        T *y = (T *)c->out[0]->data + row * b->width, count = (T)max(b->splits[row + 1] - b->splits[row], 1);
        T divisor = c->args[0].i == SUM ? 1 : c->args[0].i == MEAN ? count : (T)sqrt(count);
        int64_t i = 0;
        for (; i + TILE_VECTORS * LANES <= b->width; i += TILE_VECTORS * LANES)
            F(combine_tile)(y, b, row, i, divisor, TILE_VECTORS, LANES);
        for (; i + 2 * LANES <= b->width; i += 2 * LANES) F(combine_tile)(y, b, row, i, divisor, 2, LANES);
        for (; i < b->width; i += LANES) F(combine_tile)(y, b, row, i, divisor, 1, min(b->width - i, LANES));
    }
    return true;
}
