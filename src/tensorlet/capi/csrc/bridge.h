// What the generated entries are made of. Between `begin` and `finish` the GIL is held, and a failure is Python's
// pending exception.
#pragma once

#include "interpreter.h"

// A Python function.
typedef struct {
    const char *module, *name;
    // Whether it only frees something, and so succeeds once a Python host has ended.
    bool is_cleanup;
    PyObject *function;
} Target;

typedef struct {
    Target *target;
    TF_Status *status;
    Visit visit;
    PyObject *result;
} Call;

// calls.c
bool begin(Call *call, Target *target, TF_Status *status);
// Takes the arguments over.
bool invoke(Call *call, PyObject **arguments, size_t count);
#define INVOKE(call, ...) \
    invoke(call, (PyObject *[]){__VA_ARGS__}, sizeof((PyObject *[]){__VA_ARGS__}) / sizeof(PyObject *))
// One of several results.
PyObject *part(Call *call, int index);
// Sets the status, and releases a handle or NULL.
void finish(Call *call, const void *taken);

// Raises INVALID_ARGUMENT and gives NULL.
PyObject *reject(const char *message, const char *detail);
static inline bool has_failed(void) { return py.PyErr_Occurred(); }
bool is_given(const void *pointer, const char *name);
bool is_unfilled(const TF_Buffer *buffer);

// These two need no GIL.
void release(const void *handle);
// What a constructor without a status gives if there is no Python. It is not NULL, so that the client gets to an error.
void *stand_in(void);

// values.c. A reader gives a new reference to the value in a slot. A writer takes NULL for a failure before it.
typedef PyObject *Reader(const void *slot);
typedef void Writer(PyObject *value, void *slot);

Reader read_int, read_int64, read_uint64, read_flag, read_float, read_address, read_text, read_object, read_port,
    read_buffer;
Writer write_int, write_int64, write_uint64, write_flag, write_float, write_address, write_text, write_borrowed_text,
    write_object, write_borrowed_object, write_port, write_buffer;

PyObject *read_bytes(const void *data, size_t length);
PyObject *read_array(Reader read, const void *items, size_t item_size, int64_t count);
PyObject *read_byte_strings(const void *const *strings, const size_t *lengths, int count);
PyObject *read_shapes(const int64_t *const *dims, const int *ranks, int count);
// These two stop where the room does.
void write_bytes(PyObject *value, void *data, size_t room);
void write_array(Writer write, PyObject *value, void *items, size_t item_size, int64_t room);
void fill_buffer(PyObject *value, TF_Buffer *buffer);
// Takes the items over.
PyObject *tuple_of(PyObject **items, size_t count);

// arrays.c. capi/tensors.py has the form that tensors take in Python.
PyObject *memory_class(void);
Reader read_tensor;
Writer write_tensor;
void fill_tensor(PyObject *value, TF_Tensor *tensor);
void clear_tensors(TF_Tensor **tensors, int count);
void drop_tensors(TF_Tensor **tensors, int count);
