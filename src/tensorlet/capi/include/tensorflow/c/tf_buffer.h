// Bytes, mostly those of a protocol buffer. A buffer that a function is to fill must be empty.
#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Buffer {
    const void *data;
    size_t length;
    // May be NULL.
    void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

// @functions

#ifdef __cplusplus
}
#endif

#endif
