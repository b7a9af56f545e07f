// What the test programs share. They are C++ because one of TensorFlow's headers is, but link no C++ library.
//
// A TEST prints what it sees, and must print the same on both libraries. A test of OURS checks a promise beyond
// TensorFlow's, and runs only on our library. A name that starts with a rule, as in ABI_7_..., is a test of that rule.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <initializer_list>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/env.h"

struct Test {
    Test(const char *file, const char *name, bool is_ours, void (*run)());
    const char *file, *name;
    bool is_ours;
    void (*run)();
    Test *next;
};

#define DEFINE_TEST(name, is_ours)                           \
    static void name();                                      \
    static Test test_##name(__FILE__, #name, is_ours, name); \
    static void name()
#define TEST(name) DEFINE_TEST(name, false)
#define OURS(name) DEFINE_TEST(name, true)

// The status of the main thread's calls.
extern TF_Status *st;

void check(bool holds, const char *what, const char *file, int line);
void check_code(TF_Code code, const char *what, const char *file, int line);
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
bool last_message_has(const char *text);
// The call sets `st` to this code. It is then cleared, as many of TensorFlow's functions leave it alone on success.
#define FAILS(code, ...) ((void)(__VA_ARGS__), check_code(code, #__VA_ARGS__, __FILE__, __LINE__))
#define OK(...) FAILS(TF_OK, __VA_ARGS__)
#define MENTIONS(text) CHECK(last_message_has(text))
#define SHOW(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))
#define SHOW_TEXT(...) printf("%s = '%s'\n", #__VA_ARGS__, __VA_ARGS__)

template <typename T>
using List = std::initializer_list<T>;

// Waits for the work to end.
void on_another_thread(void (*work)(void *), void *argument = nullptr);
// A file of the tests' own.
const char *fixture(const char *name);
bool contains(const TF_Buffer *buffer, const char *text);

TF_Tensor *tensor_of(TF_DataType dtype, List<int64_t> dims, const void *data);
TF_Tensor *floats(List<int64_t> dims, List<float> values);
TF_Tensor *ints(List<int64_t> dims, List<int32_t> values);
// Views of the literals.
TF_Tensor *strings(List<int64_t> dims, List<const char *> values);
// These two delete the tensor.
void show(TF_Tensor *tensor);
float first_float(TF_Tensor *tensor);

TF_OperationDescription *describe(TF_Graph *graph, const char *type, const char *name, List<TF_Output> inputs = {});
TF_Output finish(TF_OperationDescription *description);
TF_Output node(TF_Graph *graph, const char *type, const char *name, List<TF_Output> inputs = {});
TF_Output placeholder(TF_Graph *graph, const char *name, TF_DataType dtype = TF_FLOAT);
// Deletes the tensor.
TF_Output constant(TF_Graph *graph, const char *name, TF_Tensor *value);
TF_Output variable(TF_Graph *graph, const char *name);
TF_Output read(TF_Graph *graph, const char *name, TF_Output handle);
TF_Output assign(TF_Graph *graph, const char *name, TF_Output handle, TF_Output value);
TF_Output named(TF_Graph *graph, const char *name);
void show_shape(TF_Graph *graph, TF_Output output);

TF_Session *new_session(TF_Graph *graph);
TF_Session *load_dense(TF_Graph *graph, TF_Buffer *meta_graph = nullptr);
// Deletes the values. An output with the index -1 is a target.
TF_Tensor *run(TF_Session *session, TF_Output output, List<TF_Output> inputs = {}, List<TF_Tensor *> values = {});
// Shows a run in a session of its own.
void evaluate(TF_Graph *graph, TF_Output output, List<TF_Output> inputs = {}, List<TF_Tensor *> values = {});

// It is called `name`, and gives x * x.
TF_Function *square_function(const char *name);

TFE_Context *new_context(bool is_async = false, int cpus = 1);
// Deletes the tensor.
TFE_TensorHandle *handle_of(TF_Tensor *tensor);
TFE_Op *new_op(TFE_Context *context, const char *name, List<TFE_TensorHandle *> inputs = {}, const char *device = "");
// Deletes the op, and gives its first output or NULL.
TFE_TensorHandle *execute(TFE_Op *op, int count = 1);
TFE_TensorHandle *eager_variable(TFE_Context *context, const char *name, float value, const char *device = "");
TFE_TensorHandle *eager_read(TFE_Context *context, TFE_TensorHandle *variable);
// Deletes the handle.
void show(TFE_TensorHandle *handle);
void drop(List<TFE_TensorHandle *> handles);
