// Files on any file system, the clock, threads and shared libraries.
#ifndef TENSORFLOW_C_ENV_H_
#define TENSORFLOW_C_ENV_H_

#include "tensorflow/c/tf_file_statistics.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// @types

typedef struct TF_ThreadOptions {
    // 0 leaves a size to the system.
    size_t stack_size;
    size_t guard_size;
    // Ignored.
    int numa_node;
} TF_ThreadOptions;

// @functions

#ifdef __cplusplus
}
#endif

#endif
