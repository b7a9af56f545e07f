// Tensors, to and from Python.
#include "bridge.h"

enum { MAX_RANK = 64 };  // That of NumPy.

// A tensor's storage as a read-only Python buffer.
typedef struct {
    PyObject_HEAD
    Storage *storage;
} Memory;

static PyObject *memory_type;

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    Storage *storage = ((Memory *)self)->storage;
    return py.PyBuffer_FillInfo(view, self, storage->data ?: "", (Py_ssize_t)storage->length, true, flags);
}

static void delete_memory(PyObject *self) {
    Storage *storage = ((Memory *)self)->storage;
    py.PyObject_Free(self);
    py.Py_DecRef(memory_type);
    if (!let_go(storage)) return;
    // A client's deallocator may wait for one of its threads, and that one for the GIL.
    PyThreadState *state = storage->is_ours ? NULL : py.PyEval_SaveThread();
    free_storage(storage);
    if (state) py.PyEval_RestoreThread(state);
}

static PyObject *memory_of(Storage *storage) {
    Memory *memory = (Memory *)py.PyType_GenericAlloc((PyTypeObject *)memory_type, 0);
    if (!memory) return NULL;
    atomic_fetch_add(&storage->references, 1);
    memory->storage = storage;
    return (PyObject *)memory;
}

static void release_array(void *data, size_t length, void *array) { release(array); }

static bool holds_objects(TF_DataType dtype) { return dtype == TF_RESOURCE || dtype == TF_VARIANT; }

static PyObject *read_string(const void *slot) {
    return read_bytes(TF_TString_GetDataPointer(slot), TF_TString_GetSize(slot));
}

static PyObject *content_of(const TF_Tensor *tensor) {
    Storage *storage = tensor->storage;
    if (tensor->dtype == TF_STRING)
        return read_array(read_string, storage->data, sizeof(TF_TString), TF_TensorElementCount(tensor));
    if (!holds_objects(tensor->dtype)) return memory_of(storage);
    if (storage->deallocator == release_array) return read_object(&storage->argument);
    return reject("a tensor of resources or variants must come from this library", "");
}

PyObject *read_tensor(const void *slot) {
    const TF_Tensor *tensor = *(const TF_Tensor *const *)slot;
    if (!tensor) return reject("a tensor is NULL", "");
    if (!is_whole(tensor)) return reject("a tensor has too few bytes for its shape", "");
    if (tensor->rank > MAX_RANK) return reject("a tensor has more than 64 axes", "");
    PyObject *shape = read_array(read_int64, tensor->dims, sizeof *tensor->dims, tensor->rank);
    return tuple_of((PyObject *[]){read_int(&tensor->dtype), shape, content_of(tensor)}, 3);
}

static void free_strings(void *data, size_t length, void *argument) {
    for (size_t i = 0; i < length / sizeof(TF_TString); i++) TF_TString_Dealloc((TF_TString *)data + i);
}

static void write_string(PyObject *value, void *slot) {
    char *data;
    Py_ssize_t size;
    if (value && py.PyBytes_AsStringAndSize(value, &data, &size) == 0) TF_TString_Copy(slot, data, (size_t)size);
}

static Storage *store_strings(PyObject *strings) {
    Py_ssize_t count = py.PySequence_Size(strings);
    Storage *storage = allocate_storage((size_t)count * sizeof(TF_TString));
    if (!storage) return NULL;
    memset(storage->data, 0, storage->length);
    storage->deallocator = free_strings;
    write_array(write_string, strings, storage->data, sizeof(TF_TString), count);
    return storage;
}

static Storage *keep_array(PyObject *array, void *data, size_t length) {
    Storage *storage = wrap_storage(data, length, release_array, read_object(&array));
    if (storage) storage->is_ours = true;
    return storage;
}

static Storage *store_numbers(PyObject *array, bool is_spare) {
    Py_buffer view;
    if (py.PyObject_GetBuffer(array, &view, PyBUF_SIMPLE) < 0) return NULL;
    size_t length = (size_t)view.len;
    bool is_kept = is_spare && (uintptr_t)view.buf % ALIGNMENT == 0;
    Storage *storage = is_kept ? keep_array(array, view.buf, length) : allocate_storage(length);
    if (storage && !is_kept && length) memcpy(storage->data, view.buf, length);
    py.PyBuffer_Release(&view);
    return storage;
}

// Memory(array) is a copy.
static PyObject *new_memory(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *array = py.PyTuple_GetItem(arguments, 0);
    Storage *storage = array ? store_numbers(array, false) : NULL;
    if (!storage) return has_failed() ? NULL : py.PyErr_NoMemory();
    PyObject *memory = memory_of(storage);
    release_storage(storage);
    return memory;
}

PyObject *memory_class(void) {
    static PyType_Slot slots[] = {
        {Py_tp_new, new_memory}, {Py_bf_getbuffer, get_buffer}, {Py_tp_dealloc, delete_memory}, {0, NULL}};
    static PyType_Spec spec = {"tensorlet.capi.Memory", sizeof(Memory), 0, 0, slots};
    if (!memory_type) memory_type = py.PyType_FromSpec(&spec);
    return read_object(&memory_type);
}

static Storage *store(TF_DataType dtype, PyObject *content, bool is_spare) {
    static _Alignas(ALIGNMENT) char no_bytes;
    if (dtype == TF_STRING) return store_strings(content);
    if (holds_objects(dtype)) return keep_array(content, &no_bytes, 0);
    if ((PyObject *)Py_TYPE(content) != memory_type) return store_numbers(content, is_spare);
    atomic_fetch_add(&((Memory *)content)->storage->references, 1);
    return ((Memory *)content)->storage;
}

void write_tensor(PyObject *value, void *slot) {
    TF_Tensor **tensor = slot;
    *tensor = NULL;
    if (!value || value == py.none) return;
    TF_DataType dtype = (TF_DataType)py.PyLong_AsLongLong(py.PyTuple_GetItem(value, 0));
    PyObject *shape = py.PyTuple_GetItem(value, 1);
    int64_t dims[MAX_RANK];
    write_array(write_int64, shape, dims, sizeof *dims, MAX_RANK);
    Storage *storage = store(dtype, py.PyTuple_GetItem(value, 2), py.PyObject_IsTrue(py.PyTuple_GetItem(value, 3)));
    if (!(*tensor = tensor_on(storage, dtype, dims, (int)py.PySequence_Size(shape))) && !has_failed())
        py.PyErr_NoMemory();
}

void fill_tensor(PyObject *value, TF_Tensor *tensor) {
    TF_Tensor *fresh, old = *tensor;
    write_tensor(value, &fresh);
    if (!fresh) return;
    *tensor = *fresh;
    *fresh = old;
    TF_DeleteTensor(fresh);
}

void clear_tensors(TF_Tensor **tensors, int count) {
    for (int i = 0; tensors && i < count; i++) tensors[i] = NULL;
}

void drop_tensors(TF_Tensor **tensors, int count) {
    for (int i = 0; tensors && i < count; i++) TF_DeleteTensor(tensors[i]);
    clear_tensors(tensors, count);
}
