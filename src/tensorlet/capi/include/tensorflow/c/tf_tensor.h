// Tensors in host memory, in row-major order. Those of strings are arrays of TF_TString.
#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// @types

// @functions

#ifdef __cplusplus
}
#endif

#endif
