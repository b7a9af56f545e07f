// Graphs, functions, sessions and servers: TensorFlow's C API, as Tensorlet provides it.
#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/c/tf_tstring.h"

#ifdef __cplusplus
extern "C" {
#endif

// @types

typedef struct TF_StringView {
    const char *data;
    size_t len;
} TF_StringView;

typedef struct TF_Input {
    TF_Operation *oper;
    int index;
} TF_Input;

typedef struct TF_Output {
    TF_Operation *oper;
    int index;
} TF_Output;

typedef struct TF_AttrMetadata {
    unsigned char is_list;
    // -1 unless it is a list.
    int64_t list_size;
    TF_AttrType type;
    // The bytes of its strings or the ranks of its shapes, summed; else -1.
    int64_t total_size;
} TF_AttrMetadata;

// A loop that is being built. The caller sets `cond_output`, each of `body_outputs`, and `name`.
typedef struct TF_WhileParams {
    const int ninputs;
    TF_Graph *const cond_graph;
    const TF_Output *const cond_inputs;
    TF_Output cond_output;
    TF_Graph *const body_graph;
    const TF_Output *const body_inputs;
    TF_Output *const body_outputs;
    const char *name;
} TF_WhileParams;

// @functions

#ifdef __cplusplus
}
#endif

#endif
