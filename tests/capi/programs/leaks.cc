// Repeated work must not grow the C heap, nor the number of Python's objects.
#include <dlfcn.h>
#include <malloc.h>

#include "support.h"

static long long python_blocks() {
    auto function = [](const char *name) { return dlsym(RTLD_DEFAULT, name); };
    auto call = [&](const char *module, const char *name) {
        void *found = ((void *(*)(const char *))function("PyImport_ImportModule"))(module);
        void *result =
            ((void *(*)(void *, const char *, const char *))function("PyObject_CallMethod"))(found, name, nullptr);
        return ((long long (*)(void *))function("PyLong_AsLongLong"))(result);
    };
    int lock = ((int (*)())function("PyGILState_Ensure"))();
    call("gc", "collect");
    long long count = call("sys", "getallocatedblocks");
    ((void (*)(int))function("PyGILState_Release"))(lock);
    return count;
}

static long long heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

// A leak shows in every round, whereas a cache fills or a table grows in one. The margins are less than one object or
// one allocation for each repetition.
template <typename Work>
static void repeat(int count, Work work) {
    bool is_steady = false;
    for (int i = 0; i < 200; i++) work();
    for (int round = 0; round < 5 && !is_steady; round++) {
        long long blocks = python_blocks(), bytes = heap_bytes();
        for (int i = 0; i < count; i++) work();
        blocks = python_blocks() - blocks, bytes = heap_bytes() - bytes;
        printf("%d times: %lld more objects, %lld more bytes\n", count, blocks, bytes);
        is_steady = blocks < 200 && bytes < 8192;
    }
    CHECK(is_steady);
}

OURS(a_hundred_thousand_runs_leak_nothing) {
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = load_dense(graph);
    TF_Output x = named(graph, "serving_default_x"), y = named(graph, "StatefulPartitionedCall");
    repeat(100000, [&] { OK(TF_DeleteTensor(run(session, y, {x}, {floats({1, 2}, {1, 2})}))); });
    repeat(3000, [&] { FAILS(TF_INVALID_ARGUMENT, run(session, y, {x}, {ints({1, 2}, {1, 2})})); });
    TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

OURS(strings_and_large_results_leak_nothing) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output text = placeholder(graph, "text", TF_STRING), upper = node(graph, "StringUpper", "upper", {text}),
              x = placeholder(graph, "x");
    TF_Output large = node(graph, "Fill", "large", {constant(graph, "size", ints({1}, {10000})), x});
    TF_Session *session = new_session(graph);
    repeat(3000, [&] {
        OK(TF_DeleteTensor(
            run(session, upper, {text}, {strings({2}, {"short", "too long to be held in the struct"})})));
        OK(TF_DeleteTensor(run(session, large, {x}, {floats({}, {1})})));
    });
    TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

OURS(eager_ops_leak_nothing) {
    TFE_Context *context = new_context();
    repeat(10000, [&] {
        TFE_TensorHandle *x = handle_of(floats({2}, {1, 2})), *y = execute(new_op(context, "AddV2", {x, x}, "CPU:0"));
        OK(TF_DeleteTensor(TFE_TensorHandleResolve(y, st)));
        drop({x, y});
    });
    TFE_DeleteContext(context);
}

OURS(graphs_sessions_and_threads_leak_nothing) {
    auto work = [](void *) {
        TF_Graph *graph = TF_NewGraph();
        TF_Output c = constant(graph, "c", floats({}, {1}));
        TF_Session *session = new_session(graph);
        OK(TF_DeleteTensor(run(session, c)));
        TF_DeleteSession(session, st), TF_DeleteGraph(graph);
    };
    repeat(500, [&] { on_another_thread(work); });
}
