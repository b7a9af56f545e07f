// Strings, as exported functions and as inline ones. Clients test for the name of this guard.
#ifndef TENSORFLOW_C_TF_TSTRING_H_
#define TENSORFLOW_C_TF_TSTRING_H_

#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/core/platform/ctstring.h"

#ifdef __cplusplus
extern "C" {
#endif

// @functions

#ifdef __cplusplus
}
#endif

#endif
