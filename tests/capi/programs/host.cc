// What the library leaves as it was, and what happens at the exit.
#include <fenv.h>
#include <locale.h>
#include <signal.h>

#include "support.h"

static void work() {
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = load_dense(graph);
    show(run(session, named(graph, "StatefulPartitionedCall"), {named(graph, "serving_default_x")},
             {floats({1, 2}, {1, 2})}));
    TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(ABI_24_signals_and_the_locale_stay_though_the_first_caller_ends) {
    struct sigaction before[32], after;
    for (int number = 1; number < 32; number++) sigaction(number, nullptr, before + number);
    on_another_thread([](void *) { work(); });
    work();
    TF_DeleteBuffer(TF_GetAllOpList());  // It imports much.
    for (int number = 1; number < 32; number++)
        sigaction(number, nullptr, &after), CHECK(after.sa_handler == before[number].sa_handler);
    SHOW_TEXT(setlocale(LC_ALL, nullptr)), SHOW(getenv("LC_CTYPE") != nullptr);
    volatile float tiny = 1e-38f;
    SHOW(tiny / 4 > 0);
}

static TFE_Context *context;
static TFE_TensorHandle *handle;
static TF_Session *session;
static TF_Graph *graph;

TEST(ABI_18_objects_are_deleted_on_any_thread_and_at_the_exit) {
    context = new_context(true);
    handle = eager_variable(context, "v", 1);
    session = load_dense(graph = TF_NewGraph());
    on_another_thread([](void *) { TF_DeleteGraph(graph); });
    atexit([] {
        TF_Status *status = TF_NewStatus();
        TF_DeleteSession(session, status), TFE_DeleteTensorHandle(handle), TFE_DeleteContext(context);
        printf("at the exit: %d\n", TF_GetCode(status));
        TF_DeleteStatus(status);
    });
}

OURS(ABI_18_handles_and_ops_outlive_their_context) {
    TFE_Context *context = new_context();
    TFE_TensorHandle *x = handle_of(floats({}, {2})), *y = execute(new_op(context, "Neg", {x}));
    TFE_Op *op = new_op(context, "Neg", {y});
    TFE_DeleteContext(context);
    CHECK(first_float(TFE_TensorHandleResolve(y, st)) == -2);
    FAILS(TF_FAILED_PRECONDITION, execute(op));
    drop({x, y});
}
