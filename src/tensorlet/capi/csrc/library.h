// What the plain C shares. None of it needs Python.
#pragma once

#include <stdatomic.h>

#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/env.h"

enum { ALIGNMENT = 64 };

// Memory that tensors and Python's arrays share.
typedef struct {
    atomic_int references;
    void *data;
    size_t length;
    TL_Deallocator deallocator;
    void *argument;
    bool is_ours;
} Storage;

struct TF_Tensor {
    TF_DataType dtype;
    int rank;
    int64_t *dims;
    Storage *storage;
};

// Each gives NULL if memory runs out, and then has let go of what it was given.
Storage *wrap_storage(void *data, size_t length, TL_Deallocator deallocator, void *argument);
Storage *allocate_storage(size_t length);
TF_Tensor *tensor_on(Storage *storage, TF_DataType dtype, const int64_t *dims, int rank);

// Whether that was the last reference.
static inline bool let_go(Storage *storage) { return atomic_fetch_sub(&storage->references, 1) == 1; }
void free_storage(Storage *storage);
void release_storage(Storage *storage);
// Whether the memory is enough for the shape.
bool is_whole(const TF_Tensor *tensor);

// The status may be NULL.
void succeed(TF_Status *status);
// Without a status, the message goes to stderr.
void fail(TF_Status *status, TF_Code code, const char *format, ...) __attribute__((format(printf, 3, 4)));
void refuse(const char *function, TF_Status *status);

bool copy_into_buffer(TF_Buffer *buffer, const void *data, size_t length);
