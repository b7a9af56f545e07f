// programs SUBJECT [--ours] runs the tests of SUBJECT.cc, with the folder of the fixtures in $FIXTURES.
#include "support.h"

TF_Status *st;
static Test *first, **last = &first;
static bool has_failed;
static char last_message[1024];

Test::Test(const char *file, const char *name, bool is_ours, void (*run)())
    : file(file), name(name), is_ours(is_ours), run(run), next(nullptr) {
    *last = this;
    last = &next;
}

int main(int count, char **arguments) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    st = TF_NewStatus();
    for (Test *test = first; test; test = test->next) {
        if (strncmp(test->file, arguments[1], strlen(arguments[1])) || (test->is_ours && count < 3)) continue;
        printf("== %s\n", test->name);
        test->run();
        puts("end");
    }
    TF_DeleteStatus(st);
    return has_failed;
}

void check(bool holds, const char *what, const char *file, int line) {
    if (!holds) printf("FAILED at %s:%d: %s (%d: %s)\n", file, line, what, TF_GetCode(st), TF_Message(st));
    has_failed |= !holds;
}

void check_code(TF_Code code, const char *what, const char *file, int line) {
    check(TF_GetCode(st) == code, what, file, line);
    snprintf(last_message, sizeof last_message, "%s", TF_Message(st));
    TF_SetStatus(st, TF_OK, "");
}

bool last_message_has(const char *text) { return strstr(last_message, text); }

const char *fixture(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("FIXTURES"), name);
    return path;
}

bool contains(const TF_Buffer *buffer, const char *text) {
    return buffer->length && memmem(buffer->data, buffer->length, text, strlen(text));
}

TF_Tensor *tensor_of(TF_DataType dtype, List<int64_t> dims, const void *data) {
    size_t length = TF_DataTypeSize(dtype);
    for (int64_t size : dims) length *= size;
    TF_Tensor *tensor = TF_AllocateTensor(dtype, dims.begin(), dims.size(), length);
    if (length) memcpy(TF_TensorData(tensor), data, length);
    return tensor;
}

TF_Tensor *floats(List<int64_t> dims, List<float> values) { return tensor_of(TF_FLOAT, dims, values.begin()); }
TF_Tensor *ints(List<int64_t> dims, List<int32_t> values) { return tensor_of(TF_INT32, dims, values.begin()); }

TF_Tensor *strings(List<int64_t> dims, List<const char *> values) {
    TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, dims.begin(), dims.size(), values.size() * sizeof(TF_TString));
    TF_TString *item = (TF_TString *)TF_TensorData(tensor);
    for (const char *value : values) {
        TF_TString_Init(item);
        TF_TString_AssignView(item++, value, strlen(value));
    }
    return tensor;
}

void show(TF_Tensor *tensor) {
    CHECK(tensor);
    if (!tensor) return;
    TF_DataType dtype = TF_TensorType(tensor);
    printf("dtype %d [", dtype);
    for (int i = 0; i < TF_NumDims(tensor); i++) printf(" %lld", (long long)TF_Dim(tensor, i));
    printf(" ]:");
    void *data = TF_TensorData(tensor);
    for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
        if (dtype == TF_FLOAT) {
            printf(" %.5g", ((float *)data)[i]);
        } else if (dtype == TF_INT32) {
            printf(" %d", ((int32_t *)data)[i]);
        } else if (dtype == TF_STRING) {
            const TF_TString *text = (TF_TString *)data + i;
            printf(" '%.*s'", (int)TF_TString_GetSize(text), TF_TString_GetDataPointer(text));
        } else {
            size_t size = TF_DataTypeSize(dtype);
            for (size_t byte = 0; byte < size; byte++)
                printf(byte ? "%02x" : " %02x", ((uint8_t *)data)[i * size + byte]);
        }
    }
    puts("");
    TF_DeleteTensor(tensor);
}

float first_float(TF_Tensor *tensor) {
    float value = tensor ? *(float *)TF_TensorData(tensor) : -999;
    TF_DeleteTensor(tensor);
    return value;
}

TF_OperationDescription *describe(TF_Graph *graph, const char *type, const char *name, List<TF_Output> inputs) {
    TF_OperationDescription *description = TF_NewOperation(graph, type, name);
    for (TF_Output input : inputs) TF_AddInput(description, input);
    return description;
}

TF_Output finish(TF_OperationDescription *description) {
    TF_Operation *op;
    OK(op = TF_FinishOperation(description, st));
    return {op, 0};
}

TF_Output node(TF_Graph *graph, const char *type, const char *name, List<TF_Output> inputs) {
    return finish(describe(graph, type, name, inputs));
}

static TF_Output typed(TF_OperationDescription *description, TF_DataType dtype) {
    TF_SetAttrType(description, "dtype", dtype);
    return finish(description);
}

TF_Output placeholder(TF_Graph *graph, const char *name, TF_DataType dtype) {
    return typed(describe(graph, "Placeholder", name), dtype);
}

TF_Output constant(TF_Graph *graph, const char *name, TF_Tensor *value) {
    TF_OperationDescription *description = describe(graph, "Const", name);
    OK(TF_SetAttrTensor(description, "value", value, st));
    TF_DataType dtype = TF_TensorType(value);
    TF_DeleteTensor(value);
    return typed(description, dtype);
}

TF_Output variable(TF_Graph *graph, const char *name) {
    TF_OperationDescription *description = describe(graph, "VarHandleOp", name);
    TF_SetAttrShape(description, "shape", nullptr, -1);
    TF_SetAttrString(description, "shared_name", name, strlen(name));
    return typed(description, TF_FLOAT);
}

TF_Output read(TF_Graph *graph, const char *name, TF_Output handle) {
    return typed(describe(graph, "ReadVariableOp", name, {handle}), TF_FLOAT);
}

TF_Output assign(TF_Graph *graph, const char *name, TF_Output handle, TF_Output value) {
    return {node(graph, "AssignVariableOp", name, {handle, value}).oper, -1};
}

TF_Output named(TF_Graph *graph, const char *name) {
    TF_Operation *op = TF_GraphOperationByName(graph, name);
    check(op, name, __FILE__, __LINE__);
    return {op, 0};
}

void show_shape(TF_Graph *graph, TF_Output output) {
    int64_t dims[8];
    int rank;
    OK(rank = TF_GraphGetTensorNumDims(graph, output, st));
    if (rank >= 0) OK(TF_GraphGetTensorShape(graph, output, dims, rank, st));
    printf("%s has rank %d:", TF_OperationName(output.oper), rank);
    for (int i = 0; i < rank; i++) printf(" %lld", (long long)dims[i]);
    puts("");
}

TF_Session *new_session(TF_Graph *graph) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Session *session;
    OK(session = TF_NewSession(graph, options, st));
    TF_DeleteSessionOptions(options);
    return session;
}

TF_Session *load_dense(TF_Graph *graph, TF_Buffer *meta_graph) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    const char *tag = "serve";
    TF_Session *session =
        TF_LoadSessionFromSavedModel(options, nullptr, fixture("dense"), &tag, 1, graph, meta_graph, st);
    TF_DeleteSessionOptions(options);
    return session;
}

TF_Tensor *run(TF_Session *session, TF_Output output, List<TF_Output> inputs, List<TF_Tensor *> values) {
    TF_Tensor *result = nullptr;
    bool is_target = output.index < 0;
    TF_SessionRun(session, nullptr, inputs.begin(), values.begin(), inputs.size(), &output, &result, !is_target,
                  &output.oper, is_target, nullptr, st);
    for (TF_Tensor *value : values) TF_DeleteTensor(value);
    return result;
}

void evaluate(TF_Graph *graph, TF_Output output, List<TF_Output> inputs, List<TF_Tensor *> values) {
    TF_Session *session = new_session(graph);
    show(run(session, output, inputs, values));
    OK(TF_DeleteSession(session, st));
}

TF_Function *square_function(const char *name) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), y = node(graph, "Mul", "y", {x, x});
    TF_Function *function;
    OK(function = TF_GraphToFunction(graph, name, false, -1, nullptr, 1, &x, 1, &y, nullptr, nullptr, nullptr, st));
    TF_DeleteGraph(graph);
    return function;
}

TFE_Context *new_context(bool is_async, int cpus) {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TF_Buffer *config = TF_CreateConfig(false, false, cpus);
    OK(TFE_ContextOptionsSetConfig(options, config->data, config->length, st));
    TFE_ContextOptionsSetAsync(options, is_async);
    TFE_Context *context;
    OK(context = TFE_NewContext(options, st));
    TFE_DeleteContextOptions(options);
    TF_DeleteBuffer(config);
    return context;
}

TFE_TensorHandle *handle_of(TF_Tensor *tensor) {
    TFE_TensorHandle *handle;
    OK(handle = TFE_NewTensorHandle(tensor, st));
    TF_DeleteTensor(tensor);
    return handle;
}

TFE_Op *new_op(TFE_Context *context, const char *name, List<TFE_TensorHandle *> inputs, const char *device) {
    TFE_Op *op;
    OK(op = TFE_NewOp(context, name, st));
    if (*device) OK(TFE_OpSetDevice(op, device, st));
    for (TFE_TensorHandle *input : inputs) OK(TFE_OpAddInput(op, input, st));
    return op;
}

TFE_TensorHandle *execute(TFE_Op *op, int count) {
    TFE_TensorHandle *output = nullptr;
    TFE_Execute(op, &output, &count, st);
    TFE_DeleteOp(op);
    return TF_GetCode(st) == TF_OK && count ? output : nullptr;
}

TFE_TensorHandle *eager_variable(TFE_Context *context, const char *name, float value, const char *device) {
    TFE_Op *op = new_op(context, "VarHandleOp", {}, device);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    OK(TFE_OpSetAttrShape(op, "shape", nullptr, 0, st));
    TFE_OpSetAttrString(op, "container", "localhost", 9);
    TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
    TFE_TensorHandle *handle, *start = handle_of(floats({}, {value}));
    OK(handle = execute(op));
    OK(execute(new_op(context, "AssignVariableOp", {handle, start}, device), 0));
    TFE_DeleteTensorHandle(start);
    return handle;
}

TFE_TensorHandle *eager_read(TFE_Context *context, TFE_TensorHandle *variable) {
    TFE_Op *op = new_op(context, "ReadVariableOp", {variable});
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    return execute(op);
}

void show(TFE_TensorHandle *handle) {
    CHECK(handle);
    if (handle) show(TFE_TensorHandleResolve(handle, st));
    TFE_DeleteTensorHandle(handle);
}

void drop(List<TFE_TensorHandle *> handles) {
    for (TFE_TensorHandle *handle : handles) TFE_DeleteTensorHandle(handle);
}

void on_another_thread(void (*work)(void *), void *argument) {
    TF_ThreadOptions options = {0, 0, -1};
    TF_JoinThread(TF_StartThread(&options, "other", work, argument));
}
