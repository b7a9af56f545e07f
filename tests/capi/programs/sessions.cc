// Sessions, SavedModels and checkpoints.
#include <unistd.h>

#include "support.h"

TEST(ABI_19_a_saved_model_fills_an_empty_graph) {
    TF_Graph *graph = TF_NewGraph();
    TF_Buffer *meta_graph = TF_NewBuffer();
    TF_SessionOptions *options = TF_NewSessionOptions();
    const char *tags[] = {"serve", "train"};
    FAILS(TF_NOT_FOUND, TF_LoadSessionFromSavedModel(options, nullptr, fixture("absent"), tags, 1, graph, nullptr, st));
    FAILS(TF_NOT_FOUND, TF_LoadSessionFromSavedModel(options, nullptr, fixture("dense"), tags, 2, graph, nullptr, st));
    FAILS(TF_NOT_FOUND,
          TF_LoadSessionFromSavedModel(options, nullptr, fixture("dense"), nullptr, 0, graph, nullptr, st));
    TF_Session *session;
    OK(session = load_dense(graph, meta_graph));
    SHOW(contains(meta_graph, "serving_default"));
    FAILS(TF_INVALID_ARGUMENT, load_dense(graph));
    TF_Output x = named(graph, "serving_default_x"), y = named(graph, "StatefulPartitionedCall");
    show_shape(graph, x), show_shape(graph, y);
    show(run(session, y, {x}, {floats({2, 2}, {1, 2, 3, 4})}));
    show(run(session, node(graph, "Neg", "added", {y}), {x}, {floats({1, 2}, {1, 2})}));
    OK(TF_DeleteSession(session, st));
    TF_DeleteSessionOptions(options), TF_DeleteBuffer(meta_graph), TF_DeleteGraph(graph);
}

TEST(ABI_20_a_failed_run_gives_no_outputs) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), y = node(graph, "Neg", "y", {x}), twice[] = {y, y};
    TF_Session *session = new_session(graph);
    TF_Tensor *value = floats({}, {2}), *outputs[] = {value, value};
    FAILS(TF_INVALID_ARGUMENT,
          TF_SessionRun(session, nullptr, nullptr, nullptr, 0, twice, outputs, 2, nullptr, 0, nullptr, st));
    SHOW(outputs[0] || outputs[1]);
    FAILS(TF_INVALID_ARGUMENT, run(session, x, {x}, {floats({}, {1})}));
    FAILS(TF_INVALID_ARGUMENT, run(session, y, {x}, {ints({}, {1})}));
    FAILS(TF_OUT_OF_RANGE, run(session, {y.oper, 1}, {x}, {floats({}, {1})}));
    FAILS(TF_INVALID_ARGUMENT,
          TF_SessionRun(session, nullptr, &x, &value, 1, nullptr, nullptr, 0, nullptr, 0, nullptr, st));
    TF_Buffer *metadata = TF_NewBuffer();
    OK(TF_SessionRun(session, nullptr, &x, &value, 1, twice, outputs, 2, &y.oper, 1, metadata, st));
    show(outputs[0]), show(outputs[1]), show(value);
    for (int i = 0; i < 2; i++) OK(TF_CloseSession(session, st));
    FAILS(TF_CANCELLED, run(session, y, {x}, {floats({}, {1})}));
    TF_DeleteBuffer(metadata), TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(ABI_15_success_overwrites_an_error) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output c = constant(graph, "c", floats({}, {1}));
    TF_Session *session = new_session(graph);
    TF_SetStatus(st, TF_ABORTED, "earlier");
    OK(show(run(session, c)));
    SHOW_TEXT(TF_Message(st));
    TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(every_dtype_passes_through) {
    const char bytes[] = "\1\0\1\0\5\6\7\x08\1\2\3\4\5\6\7\x08\1\2\3\4\5\6\7\x08\1\2\3\4\5\6\7\x08";
    for (int number = TF_FLOAT; number <= TF_UINT64; number++) {
        TF_DataType dtype = (TF_DataType)number;
        if (dtype == TF_RESOURCE || dtype == TF_VARIANT) continue;
        TF_Graph *graph = TF_NewGraph();
        TF_Output x = placeholder(graph, "x", dtype), y = node(graph, "Identity", "y", {x});
        evaluate(
            graph, y, {x},
            {dtype == TF_STRING ? strings({1, 2}, {"", "more than twenty-two bytes"}) : tensor_of(dtype, {2}, bytes)});
        evaluate(graph, y, {x}, {dtype == TF_STRING ? strings({0, 3}, {}) : tensor_of(dtype, {0, 3}, bytes)});
        TF_DeleteGraph(graph);
    }
}

TEST(ABI_8_a_session_reads_all_four_kinds_of_string) {
    struct {
        TF_TString texts[4];
        char bytes[8];
    } held = {{}, "offset"};
    TF_StringCopy(held.texts, "small", 5);
    TF_StringCopy(held.texts + 1, "a large one, which is on the heap", 33);
    held.texts[2].u.offset = {6 << 2 | TF_TSTR_OFFSET, 2 * sizeof(TF_TString), 0};
    TF_StringAssignView(held.texts + 3, "view", 4);
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x", TF_STRING);
    int64_t size = 4;
    evaluate(
        graph, node(graph, "StringUpper", "y", {x}), {x},
        {TF_NewTensor(TF_STRING, &size, 1, held.texts, sizeof held.texts, [](void *, size_t, void *) {}, nullptr)});
    TF_StringDealloc(held.texts + 1), TF_DeleteGraph(graph);
}

// In TensorFlow, a variable and a result may share the input's memory.
OURS(ABI_13_nothing_goes_on_pointing_at_an_input) {
    for (int64_t size : {1, 100000}) {
        TF_Graph *graph = TF_NewGraph();
        TF_Output x = placeholder(graph, "x"), v = variable(graph, "v"), set = assign(graph, "set", v, x),
                  value = read(graph, "read", v);
        TF_Output outputs[] = {node(graph, "Identity", "same", {x}), node(graph, "Neg", "neg", {x})};
        TF_Session *session = new_session(graph);
        TF_Tensor *input = TF_AllocateTensor(TF_FLOAT, &size, 1, size * 4), *results[2];
        float *data = (float *)memset(TF_TensorData(input), 0, size * 4);
        for (float round : {1, 2, 3}) {
            *data = round;
            OK(TF_SessionRun(session, nullptr, &x, &input, 1, outputs, results, 2, nullptr, 0, nullptr, st));
            OK(TF_SessionRun(session, nullptr, &x, &input, 1, nullptr, nullptr, 0, &set.oper, 1, nullptr, st));
            CHECK(TF_TensorData(input) == data && TF_TensorMaybeMove(input) && TF_TensorIsAligned(results[1]));
            *data = -1;
            CHECK(first_float(results[0]) == round && first_float(results[1]) == -round);
            TF_Tensor *stored = run(session, value);
            *(float *)TF_TensorData(stored) = -2;
            TF_DeleteTensor(stored);
            CHECK(first_float(run(session, value)) == round);
        }
        TF_DeleteTensor(input), TF_DeleteSession(session, st), TF_DeleteGraph(graph);
    }
}

OURS(writing_to_a_result_changes_no_constant_and_no_other_result) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), size = constant(graph, "size", ints({1}, {50000}));
    TF_Output fixed = node(graph, "Fill", "fixed", {size, constant(graph, "one", floats({}, {1}))}),
              sum = node(graph, "AddV2", "sum", {fixed, x});
    TF_Output outputs[] = {fixed, sum, node(graph, "Identity", "same", {sum}), sum};
    TF_Session *session = new_session(graph);
    TF_Tensor *zero = floats({}, {0}), *results[4];
    for (int round = 0; round < 2; round++) {
        OK(TF_SessionRun(session, nullptr, &x, &zero, 1, outputs, results, 4, nullptr, 0, nullptr, st));
        for (TF_Tensor *result : results) CHECK((*(float *)TF_TensorData(result))++ == 1);
        for (TF_Tensor *result : results) TF_DeleteTensor(result);
    }
    TF_DeleteTensor(zero), TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(a_feed_replaces_a_computed_tensor_of_another_shape) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output inner = node(graph, "Neg", "inner", {constant(graph, "c", floats({1, 2}, {1, 2}))});
    evaluate(graph, node(graph, "Shape", "shape", {inner}), {inner}, {floats({3}, {1, 2, 3})});
    TF_DeleteGraph(graph);
}

TEST(variables_belong_to_one_session) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output v = variable(graph, "v"), set = assign(graph, "set", v, constant(graph, "c", floats({}, {4})));
    TF_Session *session = new_session(graph), *other = new_session(graph);
    OK(run(session, set));
    TF_Output value = read(graph, "read", v);
    show(run(session, value));
    FAILS(TF_FAILED_PRECONDITION, run(other, value));
    OK(TF_ExtendSession(session, st));
    TF_DeleteSession(session, st), TF_DeleteSession(other, st), TF_DeleteGraph(graph);
}

OURS(a_fetched_handle_can_be_fed) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output v = variable(graph, "v"), set = assign(graph, "set", v, constant(graph, "c", floats({}, {4})));
    TF_Output fed = placeholder(graph, "fed", TF_RESOURCE), value = read(graph, "read", fed);
    TF_Session *session = new_session(graph);
    OK(run(session, set));
    CHECK(first_float(run(session, value, {fed}, {run(session, v)})) == 4);
    TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(ABI_17_a_session_keeps_its_graph) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output c = constant(graph, "c", floats({}, {4}));
    TF_Session *first = new_session(graph), *second = new_session(graph);
    TF_DeleteGraph(graph);
    OK(TF_DeleteSession(first, st));
    SHOW_TEXT(TF_OperationName(c.oper));
    TF_Tensor *result = run(second, c);
    OK(TF_DeleteSession(second, st));
    show(result);
}

struct Caller {
    TF_Session *session;
    TF_Output x, y;
    float start;
    int right;
};

static void call_often(void *argument) {
    Caller *caller = (Caller *)argument;
    TF_Status *status = TF_NewStatus();
    for (int i = 0; i < 200; i++) {
        float value = caller->start + i;
        TF_Tensor *input = floats({}, {value}), *output;
        TF_SessionRun(caller->session, nullptr, &caller->x, &input, 1, &caller->y, &output, 1, nullptr, 0, nullptr,
                      status);
        caller->right += first_float(output) == value * value;
        TF_DeleteTensor(input);
    }
    TF_DeleteStatus(status);
}

TEST(ABI_21_eight_threads_share_a_session) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), y = node(graph, "Square", "y", {x});
    TF_Session *session = new_session(graph);
    TF_ThreadOptions options;
    TF_DefaultThreadOptions(&options);
    Caller callers[8];
    TF_Thread *threads[8];
    for (int i = 0; i < 8; i++)
        threads[i] = TF_StartThread(&options, "caller", call_often, &(callers[i] = {session, x, y, 200.f * i, 0}));
    for (int i = 0; i < 8; i++) TF_JoinThread(threads[i]), SHOW(callers[i].right);
    TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(a_timeout_or_a_close_ends_a_run) {
    static TF_Session *session;
    TF_Graph *graph = TF_NewGraph();
    TF_Output start = placeholder(graph, "start"), end;
    TF_WhileParams loop = TF_NewWhile(graph, &start, 1, st);
    loop.cond_output = node(loop.cond_graph, "Equal", "same", {*loop.cond_inputs, *loop.cond_inputs});
    *loop.body_outputs = node(loop.body_graph, "Cos", "cos", {*loop.body_inputs});
    loop.name = "endless";
    OK(TF_FinishWhile(&loop, st, &end));
    session = new_session(graph);
    TF_Buffer brief = {"\x10\x14", 2, nullptr};
    TF_Tensor *one = floats({}, {1}), *output;
    FAILS(TF_DEADLINE_EXCEEDED,
          TF_SessionRun(session, &brief, &start, &one, 1, &end, &output, 1, nullptr, 0, nullptr, st));
    TF_ThreadOptions options = {0, 0, -1};
    auto close = [](void *status) { usleep(20000), TF_CloseSession(session, (TF_Status *)status); };
    TF_Status *status = TF_NewStatus();
    TF_Thread *closer = TF_StartThread(&options, "closer", close, status);
    FAILS(TF_CANCELLED, run(session, end, {start}, {one}));
    TF_JoinThread(closer);
    TF_DeleteStatus(status), TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(a_partial_run_goes_step_by_step) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output feeds[] = {placeholder(graph, "a"), placeholder(graph, "b")};
    TF_Output p = node(graph, "AddV2", "p", {feeds[0], constant(graph, "two", floats({}, {2}))}),
              fetches[] = {p, node(graph, "AddV2", "q", {p, feeds[1]})};
    TF_Session *session = new_session(graph);
    const char *handle;
    OK(TF_SessionPRunSetup(session, feeds, 2, fetches, 2, nullptr, 0, &handle, st));
    TF_Tensor *values[] = {floats({}, {1}), floats({}, {4})}, *output;
    for (int i = 0; i < 2; i++) {
        OK(TF_SessionPRun(session, handle, feeds + i, values + i, 1, fetches + i, &output, 1, nullptr, 0, st));
        show(output);
        FAILS(TF_INVALID_ARGUMENT,
              TF_SessionPRun(session, handle, feeds + i, values + i, 1, fetches + i, &output, 1, nullptr, 0, st));
    }
    TF_DeleteTensor(values[0]), TF_DeleteTensor(values[1]);
    TF_DeletePRunHandle(handle), TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

static void show(TF_DeviceList *devices) {
    for (int i = 0; i < TF_DeviceListCount(devices); i++) {
        SHOW_TEXT(TF_DeviceListName(devices, i, st)), SHOW_TEXT(TF_DeviceListType(devices, i, st));
        SHOW(TF_DeviceListMemoryBytes(devices, i, st)), SHOW(TF_DeviceListIncarnation(devices, i, st) != 0);
    }
    FAILS(TF_INVALID_ARGUMENT, TF_DeviceListName(devices, 9, st));
    TF_DeleteDeviceList(devices);
}

TEST(the_config_gives_the_devices) {
    TF_Graph *graph = TF_NewGraph();
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Buffer *config = TF_CreateConfig(false, false, 2);
    FAILS(TF_INVALID_ARGUMENT, TF_SetConfig(options, "\xff", 1, st));
    OK(TF_SetConfig(options, config->data, config->length, st));
    TF_SetTarget(options, "");
    TF_Session *session = TF_NewSession(graph, options, st);
    show(TF_SessionListDevices(session, st));
    TF_OperationDescription *description = describe(graph, "NoOp", "far");
    TF_SetDevice(description, "/device:CPU:2");
    FAILS(TF_INVALID_ARGUMENT, run(session, {finish(description).oper, -1}));
    TF_DeleteBuffer(config), TF_DeleteSessionOptions(options), TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(a_deprecated_session_goes_by_names) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output y = node(graph, "Neg", "y", {placeholder(graph, "x")});
    TF_Buffer *first = TF_NewBuffer(), *later = TF_NewBuffer();
    OK(TF_GraphToGraphDef(graph, first, st));
    OK(TF_OperationToNodeDef(node(graph, "Square", "z", {y}).oper, later, st));
    // A GraphDef of that one node, and the versions.
    char extension[128] = {'\n', (char)later->length};
    memcpy(extension + 2, later->data, later->length);
    TF_Buffer *versions = TF_NewBuffer();
    OK(TF_GraphVersions(graph, versions, st));
    char *end = extension + 2 + later->length;
    *end++ = '\x22', *end++ = (char)versions->length, end = (char *)mempcpy(end, versions->data, versions->length);
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_DeprecatedSession *session;
    OK(session = TF_NewDeprecatedSession(options, st));
    OK(TF_ExtendGraph(session, first->data, first->length, st));
    OK(TF_ExtendGraph(session, extension, end - extension, st));
    const char *input = "x:0", *output = "z:0", *target = "y", *handle;
    TF_Tensor *value = floats({}, {3}), *result;
    OK(TF_Run(session, nullptr, &input, &value, 1, &output, &result, 1, &target, 1, nullptr, st)), show(result);
    OK(TF_PRunSetup(session, &input, 1, &output, 1, nullptr, 0, &handle, st));
    OK(TF_PRun(session, handle, &input, &value, 1, &output, &result, 1, nullptr, 0, st)), show(result);
    show(TF_DeprecatedSessionListDevices(session, st));
    OK(TF_Reset(options, nullptr, 0, st));
    FAILS(TF_CANCELLED, TF_Run(session, nullptr, &input, &value, 1, &output, &result, 1, nullptr, 0, nullptr, st));
    OK(TF_CloseDeprecatedSession(session, st));
    OK(TF_DeleteDeprecatedSession(session, st));
    for (TF_Buffer *buffer : {first, later, versions}) TF_DeleteBuffer(buffer);
    TF_DeletePRunHandle(handle), TF_DeleteTensor(value), TF_DeleteSessionOptions(options), TF_DeleteGraph(graph);
}

OURS(a_graph_reaches_files_only_if_the_environment_allows) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output content =
        node(graph, "ReadFile", "read", {constant(graph, "path", strings({}, {fixture("weights.index")}))});
    for (bool is_allowed : {false, true}) {
        setenv("TENSORLET_ALLOW_FILES", is_allowed ? "1" : "0", true);
        TF_Session *session = new_session(graph);
        FAILS(is_allowed ? TF_OK : TF_PERMISSION_DENIED, TF_DeleteTensor(run(session, content)));
        if (!is_allowed) MENTIONS("TENSORLET_ALLOW_FILES=1");
        TF_DeleteSession(session, st);
    }
    unsetenv("TENSORLET_ALLOW_FILES");
    TF_DeleteGraph(graph);
}

OURS(bad_tensors_targets_and_changes_are_refused) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), y = node(graph, "Neg", "y", {x});
    TF_Session *session = new_session(graph);
    TF_Tensor *short_one = floats({1}, {1});
    TF_SetShape(short_one, List<int64_t>{1000}.begin(), 1);
    FAILS(TF_INVALID_ARGUMENT, run(session, y, {x}, {short_one}));
    FAILS(TF_INVALID_ARGUMENT, run(session, y, {x}, {nullptr}));
    FAILS(TF_INVALID_ARGUMENT, run(session, y, {x}, {TF_AllocateTensor(TF_RESOURCE, nullptr, 0, 8)}));
    FAILS(TF_UNIMPLEMENTED, run(session, y, {x}, {tensor_of(TF_INT4, {1}, "")}));
    OK(TF_GraphSetTensorShape(graph, x, nullptr, 0, st));
    FAILS(TF_INVALID_ARGUMENT, run(session, y, {x}, {floats({2}, {1, 2})}));
    OK(TF_DeleteTensor(run(session, y, {x}, {floats({}, {1})})));
    TF_SetRequestedDevice(graph, y.oper, "/device:CPU:0");
    FAILS(TF_FAILED_PRECONDITION, run(session, y, {x}, {floats({}, {1})}));
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetTarget(options, "local");
    FAILS(TF_UNIMPLEMENTED, TF_NewSession(graph, options, st));
    TF_DeleteSessionOptions(options), TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(a_checkpoint_is_read_by_name) {
    FAILS(TF_NOT_FOUND, TF_NewCheckpointReader(fixture("absent"), st));
    TF_CheckpointReader *reader;
    OK(reader = TF_NewCheckpointReader(fixture("weights"), st));
    for (int i = 0; i < TF_CheckpointReaderSize(reader); i++) {
        const char *name = TF_CheckpointReaderGetVariable(reader, i);
        int64_t dims[4];
        int rank = TF_CheckpointReaderGetVariableNumDims(reader, name);
        OK(TF_CheckpointReaderGetVariableShape(reader, name, dims, rank, st));
        SHOW_TEXT(name), SHOW(rank), SHOW(*dims), SHOW(TF_CheckpointReaderGetVariableDataType(reader, name));
        SHOW(TF_CheckpointReaderHasTensor(reader, name));
        show(TF_CheckpointReaderGetTensor(reader, name, st));
    }
    SHOW(TF_CheckpointReaderHasTensor(reader, "absent"));
    FAILS(TF_NOT_FOUND, TF_CheckpointReaderGetTensor(reader, "absent", st));
    TF_DeleteCheckpointReader(reader);
}
