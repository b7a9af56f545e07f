// Servers, and a context as their client. TensorFlow cannot stop a server that has started, so those stay to the end.
#include "support.h"

#define TASK(n) "/job:worker/replica:0/task:" #n
#define CPU_OF(n) TASK(n) "/device:CPU:0"

// The client is task 0.
struct Cluster {
    int ports[4];
    TF_Buffer *latest = nullptr;

    Cluster() {
        for (int &port : ports) port = 0;
        for (int task = 0; task < 4; task++) move(task);
    }
    ~Cluster() { TF_DeleteBuffer(latest); }

    void move(int task) {
        int port = TF_PickUnusedPortOrDie();
        if (port == ports[0] || port == ports[1] || port == ports[2] || port == ports[3]) return move(task);
        ports[task] = port;
    }

    TF_Buffer *server_def(int task, const char *protocol = "grpc") {
        char text[512],
            *end =
                text + sprintf(text, "protocol: '%s' job_name: 'worker' task_index: %d cluster { job { name: 'worker'",
                               protocol, task);
        for (int i = 0; i < 4; i++) end += sprintf(end, " tasks { key: %d value: '127.0.0.1:%d' }", i, ports[i]);
        strcpy(end, " } }");
        TF_DeleteBuffer(latest);
        OK(latest = TFE_GetServerDef(text, st));
        return latest;
    }

    TF_Server *start(int task) {
        TF_Server *server;
        server_def(task);
        OK(server = TF_NewServer(latest->data, latest->length, st));
        OK(TF_ServerStart(server, st));
        return server;
    }
};

// It sums three variables, each read on the task of its position.
static void add_sum_function(TFE_Context *context, const char *name, bool is_packed) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output inputs[3], values[3];
    const char *names[] = {"a", "b", "c"}, *reads[] = {"read_a", "read_b", "read_c"},
               *devices[] = {CPU_OF(1), CPU_OF(2), CPU_OF(3)};
    for (int i = 0; i < 3; i++) {
        inputs[i] = is_packed && i ? *inputs : placeholder(graph, names[i], TF_RESOURCE);
        TF_OperationDescription *description = describe(graph, "ReadVariableOp", reads[i], {inputs[i]});
        TF_SetAttrType(description, "dtype", TF_FLOAT), TF_SetDevice(description, devices[i]);
        values[i] = finish(description);
    }
    TF_Output sum = node(graph, "AddV2", "sum", {node(graph, "AddV2", "part", {values[0], values[1]}), values[2]});
    TF_Function *function = TF_GraphToFunction(graph, name, false, -1, nullptr, is_packed ? 1 : 3, inputs, 1, &sum,
                                               nullptr, nullptr, nullptr, st);
    OK(TFE_ContextAddFunction(context, function, st));
    TF_DeleteFunction(function), TF_DeleteGraph(graph);
}

TEST(a_bad_server_def_is_refused) {
    Cluster cluster;
    FAILS(TF_INVALID_ARGUMENT, TF_NewServer("\xff", 1, st));
    TF_Buffer *server_def = cluster.server_def(1, "pigeon");
    FAILS(TF_NOT_FOUND, TF_NewServer(server_def->data, server_def->length, st));
}

TEST(three_tasks_compute_and_one_is_replaced) {
    Cluster cluster;
    for (int task = 1; task < 4; task++)
        SHOW(atoi(strrchr(TF_ServerTarget(cluster.start(task)), ':') + 1) == cluster.ports[task]);
    TFE_Context *context = new_context();
    TF_Buffer *server_def = cluster.server_def(0);
    OK(TFE_ContextSetServerDef(context, 0, server_def->data, server_def->length, st));
    TF_DeviceList *devices = TFE_ContextListDevices(context, st);
    SHOW(TF_DeviceListCount(devices));
    TF_DeleteDeviceList(devices);
    OK(SHOW(TFE_ContextCheckAlive(context, TASK(2), st)));
    FAILS(TF_INVALID_ARGUMENT, TFE_ContextCheckAlive(context, TASK(9), st));

    TFE_TensorHandle *x = handle_of(floats({2, 2}, {1, 2, 3, 4})),
                     *far = TFE_TensorHandleCopyToDevice(x, context, CPU_OF(2), st);
    TFE_TensorHandle *product = execute(new_op(context, "MatMul", {x, far}, CPU_OF(1)));
    SHOW_TEXT(TFE_TensorHandleDeviceName(product, st)), SHOW(TFE_TensorHandleDim(product, 1, st));
    show(product), drop({far});
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "Neg", {x}, CPU_OF(9))));

    add_sum_function(context, "sum", false), add_sum_function(context, "packed_sum", true);
    TFE_TensorHandle *v[] = {eager_variable(context, "a", 1, CPU_OF(1)), eager_variable(context, "b", 2, CPU_OF(2)),
                             eager_variable(context, "c", 3, CPU_OF(3))};
    // In TensorFlow a function may overtake a remote assignment, and a read may not.
    for (TFE_TensorHandle *variable : v) show(eager_read(context, variable));
    show(execute(new_op(context, "sum", {v[0], v[1], v[2]})));
    int count = 3;
    TFE_TensorHandle *packed = TFE_CreatePackedTensorHandle(context, v, &count, st);
    SHOW(TFE_TensorHandleDataType(packed)), SHOW_TEXT(TFE_TensorHandleDeviceName(packed, st));
    show(execute(new_op(context, "packed_sum", {packed}))), drop({packed});

    cluster.move(2), cluster.start(2);
    server_def = cluster.server_def(0);
    OK(TFE_ContextUpdateServerDef(context, 0, server_def->data, server_def->length, st));
    OK(TFE_ContextUpdateServerDefWithTimeout(context, 0, server_def->data, server_def->length, 20000, st));
    show(eager_read(context, v[0]));
    FAILS(TF_INVALID_ARGUMENT, eager_read(context, v[1]));
    TFE_TensorHandle *fresh = eager_variable(context, "b", 20, CPU_OF(2));
    show(eager_read(context, fresh));
    show(execute(new_op(context, "sum", {v[0], fresh, v[2]})));
    drop({x, v[0], v[1], v[2], fresh});
    OK(TFE_ContextAsyncWait(context, st));
    TFE_DeleteContext(context);
}

OURS(servers_stop_and_clients_give_up) {
    Cluster cluster;
    TF_Server *servers[] = {cluster.start(1), cluster.start(2), cluster.start(3)};
    TFE_Context *context = new_context(true);
    TF_Buffer *server_def = cluster.server_def(0);
    FAILS(TF_FAILED_PRECONDITION, TFE_ContextUpdateServerDef(context, 0, server_def->data, server_def->length, st));
    OK(TFE_ContextSetServerDefWithTimeoutAndRetries(context, 60, server_def->data, server_def->length, 20000, 1, st,
                                                    false));
    OK(TF_ServerStop(servers[2], st));
    OK(TF_ServerJoin(servers[2], st));
    FAILS(TF_FAILED_PRECONDITION, TF_ServerStart(servers[2], st));
    OK(CHECK(!TFE_ContextCheckAlive(context, TASK(3), st)));
    FAILS(TF_UNAVAILABLE,
          TFE_ContextSetServerDefWithTimeout(context, 60, server_def->data, server_def->length, 200, st, false));
    OK(TFE_InitializeLocalOnlyContext(context, 0, server_def->data, server_def->length, st));
    TF_DeviceList *devices = TFE_ContextListDevices(context, st);
    CHECK(TF_DeviceListCount(devices) == 1 && !strcmp(TF_DeviceListName(devices, 0, st), CPU_OF(0)));
    TF_DeleteDeviceList(devices), TFE_DeleteContext(context);
    for (TF_Server *server : servers) TF_DeleteServer(server);
}
