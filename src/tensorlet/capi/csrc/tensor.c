#include "library.h"

size_t TF_DataTypeSize(TF_DataType dtype) {
    static const uint8_t SIZES[] = {
        [TF_BOOL] = 1,     [TF_INT8] = 1,   [TF_UINT8] = 1,  [TF_QINT8] = 1,     [TF_QUINT8] = 1,
        [TF_INT16] = 2,    [TF_UINT16] = 2, [TF_QINT16] = 2, [TF_QUINT16] = 2,   [TF_HALF] = 2,
        [TF_BFLOAT16] = 2, [TF_FLOAT] = 4,  [TF_INT32] = 4,  [TF_UINT32] = 4,    [TF_QINT32] = 4,
        [TF_DOUBLE] = 8,   [TF_INT64] = 8,  [TF_UINT64] = 8, [TF_COMPLEX64] = 8, [TF_COMPLEX128] = 16,
    };
    return (size_t)dtype < sizeof SIZES ? SIZES[dtype] : dtype <= TF_FLOAT4_E2M1FN;
}

Storage *wrap_storage(void *data, size_t length, TL_Deallocator deallocator, void *argument) {
    Storage *storage = malloc(sizeof(Storage));
    if (storage)
        *storage = (Storage){1, data, length, deallocator, argument, false};
    else if (deallocator)
        deallocator(data, length, argument);
    return storage;
}

// The data follows the struct in one block.
Storage *allocate_storage(size_t length) {
    Storage *storage = length < PTRDIFF_MAX / 2 ? malloc(sizeof(Storage) + ALIGNMENT + length) : NULL;
    if (!storage) return NULL;
    char *start = (char *)(storage + 1);
    *storage = (Storage){1, start + -(uintptr_t)start % ALIGNMENT, length, NULL, NULL, true};
    return storage;
}

void free_storage(Storage *storage) {
    if (storage->deallocator) storage->deallocator(storage->data, storage->length, storage->argument);
    free(storage);
}

void release_storage(Storage *storage) {
    if (storage && let_go(storage)) free_storage(storage);
}

static bool set_shape(TF_Tensor *tensor, const int64_t *dims, int rank) {
    int64_t *copy = rank > 0 ? malloc((size_t)rank * sizeof *dims) : NULL;
    if (rank && !copy) return false;
    if (rank) memcpy(copy, dims, (size_t)rank * sizeof *dims);
    free(tensor->dims);
    tensor->dims = copy;
    tensor->rank = rank;
    return true;
}

TF_Tensor *tensor_on(Storage *storage, TF_DataType dtype, const int64_t *dims, int rank) {
    TF_Tensor *tensor = storage ? malloc(sizeof(TF_Tensor)) : NULL;
    if (tensor) *tensor = (TF_Tensor){dtype, 0, NULL, storage};
    if (tensor && set_shape(tensor, dims, rank)) return tensor;
    release_storage(storage);
    free(tensor);
    return NULL;
}

// -1 for a negative size, or a product that overflows.
static int64_t product(int64_t first, const int64_t *dims, int rank) {
    for (int i = 0; i < rank; i++)
        if (dims[i] < 0 || __builtin_mul_overflow(first, dims[i], &first)) return -1;
    return first;
}

bool is_whole(const TF_Tensor *tensor) {
    size_t item = tensor->dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(tensor->dtype);
    int64_t needed = product((int64_t)item, tensor->dims, tensor->rank);
    return needed >= 0 && (size_t)needed <= tensor->storage->length;
}

// As in TensorFlow, too few bytes for strings are found only when the tensor is used.
static TF_Tensor *checked(TF_Tensor *tensor) {
    if (!tensor || is_whole(tensor) || (tensor->dtype == TF_STRING && TF_TensorElementCount(tensor) >= 0))
        return tensor;
    TF_DeleteTensor(tensor);
    return NULL;
}

TF_Tensor *TF_AllocateTensor(TF_DataType dtype, const int64_t *dims, int rank, size_t length) {
    Storage *storage = allocate_storage(length);
    if (storage && dtype == TF_STRING) memset(storage->data, 0, length);
    return checked(tensor_on(storage, dtype, dims, rank));
}

TF_Tensor *TF_NewTensor(TF_DataType dtype, const int64_t *dims, int rank, void *data, size_t length,
                        TL_Deallocator deallocator, void *argument) {
    if (!TF_DataTypeSize(dtype) || (uintptr_t)data % ALIGNMENT == 0)
        return checked(tensor_on(wrap_storage(data, data ? length : 0, deallocator, argument), dtype, dims, rank));
    TF_Tensor *tensor = TF_AllocateTensor(dtype, dims, rank, length);
    if (tensor) memcpy(TF_TensorData(tensor), data, length);
    if (deallocator) deallocator(data, length, argument);
    return tensor;
}

void TF_DeleteTensor(TF_Tensor *tensor) {
    if (!tensor) return;
    release_storage(tensor->storage);
    free(tensor->dims);
    free(tensor);
}

TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor) {
    return tensor->storage->is_ours && tensor->storage->references == 1 ? tensor : NULL;
}

void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType dtype, TF_Tensor *to, const int64_t *dims, int rank,
                          TF_Status *status) {
    int64_t held = product((int64_t)TF_DataTypeSize(from->dtype), from->dims, from->rank);
    int64_t needed = product((int64_t)TF_DataTypeSize(dtype), dims, rank);
    if (!TF_DataTypeSize(from->dtype) || !TF_DataTypeSize(dtype)) {
        fail(status, TF_INVALID_ARGUMENT, "a bitcast needs two dtypes of fixed size, not %d and %d", from->dtype,
             dtype);
    } else if (rank < 0 || needed != held) {
        fail(status, TF_INVALID_ARGUMENT, "a bitcast cannot turn %lld bytes into %lld", (long long)held,
             (long long)needed);
    } else if (!set_shape(to, dims, rank)) {
        fail(status, TF_RESOURCE_EXHAUSTED, "there is not enough memory");
    } else {
        Storage *old = to->storage;
        atomic_fetch_add(&from->storage->references, 1);
        to->storage = from->storage;
        to->dtype = dtype;
        release_storage(old);
        succeed(status);
    }
}

void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int rank) { set_shape(tensor, dims, rank); }
TF_DataType TF_TensorType(const TF_Tensor *tensor) { return tensor->dtype; }
int TF_NumDims(const TF_Tensor *tensor) { return tensor->rank; }
int64_t TF_Dim(const TF_Tensor *tensor, int axis) { return axis >= 0 && axis < tensor->rank ? tensor->dims[axis] : -1; }
size_t TF_TensorByteSize(const TF_Tensor *tensor) { return tensor->storage->length; }
void *TF_TensorData(const TF_Tensor *tensor) { return tensor->storage->data; }
int64_t TF_TensorElementCount(const TF_Tensor *tensor) { return product(1, tensor->dims, tensor->rank); }
size_t TF_TensorDefaultAlignment(void) { return ALIGNMENT; }
bool TF_TensorIsAligned(const TF_Tensor *tensor) { return (uintptr_t)tensor->storage->data % ALIGNMENT == 0; }
