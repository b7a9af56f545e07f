// Eager ops, executors and cancellation.
#include "support.h"

#define CPU1 "/job:localhost/replica:0/task:0/device:CPU:1"

TEST(a_handle_describes_itself) {
    TFE_Context *context = new_context(false, 2);
    TF_DeviceList *devices = TFE_ContextListDevices(context, st);
    for (int i = 0; i < TF_DeviceListCount(devices); i++) SHOW_TEXT(TF_DeviceListName(devices, i, st));
    TF_Buffer *task = TF_NewBuffer();
    TFE_HostAddressSpace(context, task);
    printf("%.*s\n", (int)task->length, (const char *)task->data);
    TF_Tensor *tensor = floats({2, 3}, {1, 2, 3, 4, 5, 6});
    TFE_TensorHandle *here = TFE_NewTensorHandleFromTensor(context, tensor, st),
                     *there = TFE_TensorHandleCopyToDevice(here, context, "CPU:1", st);
    for (TFE_TensorHandle *h : {here, there}) {
        SHOW(TFE_TensorHandleDataType(h)), SHOW(TFE_TensorHandleNumDims(h, st)), SHOW(TFE_TensorHandleDim(h, 1, st));
        SHOW(TFE_TensorHandleNumElements(h, st)), SHOW(TFE_TensorHandleDeviceMemorySize(h, st));
        SHOW_TEXT(TFE_TensorHandleDeviceName(h, st)), SHOW_TEXT(TFE_TensorHandleBackingDeviceName(h, st));
        SHOW_TEXT(TFE_TensorHandleDeviceType(h, st)), SHOW(TFE_TensorHandleDeviceID(h, st));
        SHOW(((float *)TFE_TensorHandleDevicePointer(h, st))[4]);
    }
    TFE_TensorDebugInfo *info = TFE_TensorHandleTensorDebugInfo(here, st);
    SHOW(TFE_TensorDebugInfoOnDeviceNumDims(info)), SHOW(TFE_TensorDebugInfoOnDeviceDim(info, 0));
    FAILS(TF_INVALID_ARGUMENT, TFE_TensorHandleCopyToDevice(here, context, "CPU:7", st));
    FAILS(TF_INVALID_ARGUMENT, SHOW(TFE_TensorHandleNumDims(nullptr, st)));
    TFE_TensorHandle *twin = TFE_TensorHandleCopySharingTensor(here, st);
    drop({here}), show(twin), show(there);
    int32_t seven = 7;
    show(TFE_NewTensorHandleFromScalar(TF_INT32, &seven, 4, st));
    TFE_DeleteTensorDebugInfo(info), TF_DeleteTensor(tensor), TF_DeleteBuffer(task), TF_DeleteDeviceList(devices),
        TFE_DeleteContext(context);
}

TEST(ABI_11_the_last_handle_lets_go_of_the_memory) {
    alignas(64) static float memory[] = {1, 2};
    TFE_Context *context = new_context();
    int64_t size = 2;
    TFE_TensorHandle *handle = handle_of(
        TF_NewTensor(TF_FLOAT, &size, 1, memory, 8, [](void *, size_t, void *) { puts("deallocated"); }, nullptr));
    TFE_TensorHandle *result = execute(new_op(context, "Neg", {handle}));
    TF_Tensor *resolved = TFE_TensorHandleResolve(handle, st);
    SHOW(TF_TensorData(resolved) == memory);
    TF_DeleteTensor(resolved);
    puts("before the last handle");
    drop({handle});
    puts("after the last handle");
    show(result), TFE_DeleteContext(context);
}

TEST(a_deallocator_may_wait_for_a_thread_that_calls_the_library) {
    alignas(64) static float memory;
    auto wait = [](void *, size_t, void *) { on_another_thread([](void *) { show(handle_of(floats({}, {1}))); }); };
    drop({handle_of(TF_NewTensor(TF_FLOAT, nullptr, 0, &memory, 4, wait, nullptr))});
}

OURS(ABI_13_a_variable_does_not_follow_a_refilled_tensor) {
    for (bool is_async : {false, true}) {
        TFE_Context *context = new_context(is_async);
        TF_Tensor *tensor = floats({}, {1});
        TFE_TensorHandle *v = eager_variable(context, "v", 0), *x = TFE_NewTensorHandle(tensor, st),
                         *same = execute(new_op(context, "Identity", {x}));
        OK(execute(new_op(context, "AssignVariableOp", {v, same})));
        *(float *)TF_TensorData(tensor) = 2;
        TFE_TensorHandle *value = eager_read(context, v), *fresh = execute(new_op(context, "Neg", {x}));
        TF_Tensor *resolved = TFE_TensorHandleResolve(value, st);
        *(float *)TF_TensorData(resolved) = 3;
        TFE_TensorHandle *again = eager_read(context, v);
        CHECK(first_float(TFE_TensorHandleResolve(again, st)) == 1);
        CHECK(first_float(TFE_TensorHandleResolve(fresh, st)) == -2);
        OK(execute(new_op(context, "AssignVariableOp", {v, again})));
        TF_Tensor *source = TFE_TensorHandleResolve(again, st);
        *(float *)TF_TensorData(source) = 4;
        TFE_TensorHandle *last = eager_read(context, v);
        CHECK(first_float(TFE_TensorHandleResolve(last, st)) == 1);
        drop({v, x, same, value, fresh, again, last});
        TF_DeleteTensor(tensor), TF_DeleteTensor(resolved), TF_DeleteTensor(source), TFE_DeleteContext(context);
    }
}

TEST(ABI_13_a_result_sees_what_is_written_to_its_resolved_tensor) {
    TFE_Context *context = new_context();
    TFE_TensorHandle *x = handle_of(floats({2, 2}, {1, 2, 3, 4})), *order = handle_of(ints({2}, {1, 0}));
    TFE_TensorHandle *y = execute(new_op(context, "Transpose", {x, order}));
    TF_Tensor *first = TFE_TensorHandleResolve(y, st), *second = TFE_TensorHandleResolve(y, st);
    SHOW(TF_TensorData(first) == TF_TensorData(second));
    ((float *)TF_TensorData(first))[1] = 11;
    show(execute(new_op(context, "Neg", {y})));
    drop({order, y}), show(x), show(first), TF_DeleteTensor(second), TFE_DeleteContext(context);
}

TEST(ABI_10_clients_free_and_copy_strings_themselves) {
    TFE_Context *context = new_context();
    TF_TString own;
    TF_TString_Init(&own);
    TF_TString_Copy(&own, "too long to be held in the struct", 33);
    TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, nullptr, 0, sizeof own);
    memcpy(TF_TensorData(tensor), &own, sizeof own);
    TFE_TensorHandle *given = handle_of(tensor), *upper = execute(new_op(context, "StringUpper", {given}));
    show(given);
    TF_TString_Dealloc(&own);
    TF_Tensor *resolved = TFE_TensorHandleResolve(upper, st);
    SHOW_TEXT(TF_TString_GetDataPointer((TF_TString *)TF_TensorData(resolved)));
    TF_TString_Dealloc((TF_TString *)TF_TensorData(resolved));
    TF_DeleteTensor(resolved), drop({upper}), TFE_DeleteContext(context);
}

TEST(inputs_give_the_attributes_of_types_and_counts) {
    TFE_Context *context = new_context();
    TFE_TensorHandle *axis = handle_of(ints({}, {0})),
                     *parts[] = {handle_of(floats({1}, {1})), handle_of(floats({2}, {2, 3}))};
    TFE_Op *op = new_op(context, "ConcatV2");
    FAILS(TF_NOT_FOUND, TFE_OpGetInputLength(op, "values", st));
    OK(TFE_OpAddInputList(op, parts, 2, st));
    OK(TFE_OpAddInput(op, axis, st));
    TFE_OpSetAttrType(op, "T", TF_BOOL);  // The first value stays.
    SHOW(TFE_OpGetInputLength(op, "values", st)), SHOW(TFE_OpGetOutputLength(op, "output", st));
    FAILS(TF_INVALID_ARGUMENT, TFE_OpGetOutputLength(op, "values", st));
    SHOW(TFE_OpGetFlatInputCount(op, st)), SHOW(TFE_OpGetFlatInput(op, 2, st) == axis);
    SHOW_TEXT(TFE_OpGetName(op, st)), SHOW_TEXT(TFE_OpGetDevice(op, st)), SHOW(TFE_OpGetContext(op, st) == context);
    TFE_Op *one_by_one = new_op(context, "ConcatV2", {parts[1], parts[0], axis});
    TFE_OpAddAttrs(one_by_one, TFE_OpGetAttrs(op));
    show(execute(one_by_one));
    TFE_TensorHandle *outputs[3];
    int count = 3;
    OK(TFE_Execute(op, outputs, &count, st)), SHOW(count), SHOW(TFE_OpGetFlatInputCount(op, st));
    OK(TFE_OpReset(op, "Unpack", "/device:CPU:0", st));
    OK(TFE_OpAddInput(op, *outputs, st));
    drop({*outputs});
    OK(TFE_OpSetAttrValueProto(op, "num", "\x18\x03", 2, st));
    TF_Buffer *attrs = TF_NewBuffer();
    OK(TFE_OpAttrsSerialize(TFE_OpGetAttrs(op), attrs, st));
    for (const char *name : {"Unpack", "num", "axis"}) SHOW(contains(attrs, name));
    OK(TFE_Execute(op, outputs, &(count = 3), st));
    for (TFE_TensorHandle *output : outputs) show(output);
    unsigned char is_list;
    SHOW(TFE_OpGetAttrType(op, "num", &is_list, st)), SHOW(is_list);
    SHOW(TFE_OpNameGetAttrType(context, "Bucketize", "boundaries", &is_list, st)), SHOW(is_list);
    FAILS(TF_INVALID_ARGUMENT, TFE_OpGetAttrType(op, "absent", &is_list, st));
    TF_DeleteBuffer(attrs), TFE_DeleteOp(op), drop({axis, parts[0], parts[1]}), TFE_DeleteContext(context);
}

TEST(every_kind_of_attribute_reaches_the_kernel) {
    TFE_Context *context = new_context();
    TFE_TensorHandle *x = handle_of(floats({1, 2}, {-1, 2})), *lines = handle_of(strings({}, {"a-b"}));
    TFE_Op *op = new_op(context, "LeakyRelu", {x});
    TFE_OpSetAttrFloat(op, "alpha", 0.5), TFE_OpSetAttrBoolList(op, "_ignored", List<unsigned char>{1}.begin(), 1),
        show(execute(op));
    op = new_op(context, "MatMul", {x, x});
    TFE_OpSetAttrBool(op, "transpose_a", true), show(execute(op));
    op = new_op(context, "Squeeze", {x});
    TFE_OpSetAttrIntList(op, "squeeze_dims", List<int64_t>{0}.begin(), 1), show(execute(op));
    op = new_op(context, "Bucketize", {x});
    TFE_OpSetAttrFloatList(op, "boundaries", List<float>{0, 1}.begin(), 2), show(execute(op));
    op = new_op(context, "StaticRegexReplace", {lines});
    TFE_OpSetAttrString(op, "pattern", "-", 1), TFE_OpSetAttrString(op, "rewrite", "+", 1), show(execute(op));
    op = new_op(context, "StringToHashBucketFast", {lines});
    TFE_OpSetAttrInt(op, "num_buckets", 1LL << 40), show(execute(op));
    TF_Tensor *value = ints({2}, {8, 9});
    op = new_op(context, "Const");
    OK(TFE_OpSetAttrTensor(op, "value", value, st)), TFE_OpSetAttrType(op, "dtype", TF_INT32), show(execute(op));
    op = new_op(context, "VarHandleOp");
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT), TFE_OpSetAttrShape(op, "shape", nullptr, -1, st);
    TFE_OpSetAttrStringList(op, "allowed_devices", nullptr, nullptr, 0), OK(drop({execute(op)}));
    const int64_t dims[] = {1, 2}, *shapes[] = {dims};
    int rank = 2;
    op = new_op(context, "OptionalFromValue");
    TFE_OpAddInputList(op, &x, 1, st);
    TFE_TensorHandle *optional = execute(op);
    op = new_op(context, "OptionalGetValue", {optional});
    TFE_OpSetAttrTypeList(op, "output_types", List<TF_DataType>{TF_FLOAT}.begin(), 1);
    OK(TFE_OpSetAttrShapeList(op, "output_shapes", shapes, &rank, 1, st)), show(execute(op));
    TF_DeleteTensor(value), drop({x, lines, optional}), TFE_DeleteContext(context);
}

TEST(a_wrong_op_is_refused) {
    TFE_Context *context = new_context();
    TFE_TensorHandle *x = handle_of(floats({2}, {1, 2})), *n = handle_of(ints({2}, {1, 2}));
    FAILS(TF_NOT_FOUND, TFE_NewOp(context, "NoSuchOp", st));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "AddV2", {x})));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "AddV2", {x, n})));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "Sigmoid", {n})));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "Bucketize", {x})));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "MatMul", {x, x})));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "Unique", {x})));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "Neg", {x}, "/device:CPU:3")));
    OK(TFE_ContextSetSoftDevicePlacement(context, true, st));
    OK(TFE_ContextSetLogDevicePlacement(context, true, st));
    show(execute(new_op(context, "Neg", {x}, "/device:CPU:3")));  // The harness looks for this op on stderr.
    TFE_Op *op = new_op(context, "Neg");
    FAILS(TF_INVALID_ARGUMENT, TFE_OpSetDevice(op, "not a device", st));
    TFE_DeleteOp(op), drop({x, n}), TFE_DeleteContext(context);
}

TEST(a_thread_keeps_its_own_copy_policy) {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TF_Buffer *config = TF_CreateConfig(false, false, 2);
    TFE_ContextOptionsSetConfig(options, config->data, config->length, st);
    TFE_ContextOptionsSetDevicePlacementPolicy(options, TFE_DEVICE_PLACEMENT_EXPLICIT);
    TFE_Context *context = TFE_NewContext(options, st);
    on_another_thread(
        [](void *argument) {
            TFE_Context *context = (TFE_Context *)argument;
            TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_SILENT);
            SHOW(TFE_ContextGetDevicePlacementPolicy(context));
            TFE_TensorHandle *x = handle_of(floats({}, {1}));
            show(execute(new_op(context, "Neg", {x}, CPU1))), drop({x});
        },
        context);
    SHOW(TFE_ContextGetDevicePlacementPolicy(context));
    TFE_TensorHandle *x = handle_of(floats({}, {1}));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "Neg", {x}, CPU1)));
    drop({x}), TF_DeleteBuffer(config), TFE_DeleteContextOptions(options), TFE_DeleteContext(context);
}

TEST(a_listener_gets_what_is_printed) {
    TF_RegisterLogListener([](const char *message) { printf("heard %s", message); });
    TFE_Context *context = new_context();
    TFE_TensorHandle *text = handle_of(strings({}, {"hello"}));
    OK(execute(new_op(context, "PrintV2", {text})));
    drop({text}), TFE_DeleteContext(context);
}

TEST(ABI_21_an_op_passes_from_thread_to_thread) {
    static TFE_Context *context;
    static TFE_TensorHandle *x;
    static TFE_Op *op;
    on_another_thread([](void *) { context = new_context(), x = handle_of(floats({}, {3})); });
    on_another_thread([](void *) { op = new_op(context, "Square", {x}); });
    on_another_thread([](void *) { show(execute(op)); });
    on_another_thread([](void *) { drop({x}), TFE_DeleteContext(context); });
}

TEST(a_function_is_called_by_name_and_as_an_attribute) {
    TFE_Context *context = new_context();
    TF_Function *function = square_function("square"), *back;
    TF_Buffer *message = TF_NewBuffer(), *metadata = TF_NewBuffer();
    OK(TFE_ContextAddFunction(context, function, st));
    OK(TFE_ContextGetFunctionDef(context, "square", message, st));
    OK(TFE_ContextAddFunctionDef(context, (const char *)message->data, message->length, st));
    OK(back = TFE_ContextGetFunction(context, "square", st)), SHOW_TEXT(TF_FunctionName(back));
    TFE_TensorHandle *x = handle_of(floats({2}, {3, 4})), *zero = handle_of(ints({}, {0})),
                     *n = handle_of(ints({}, {1}));
    TFE_ContextEnableRunMetadata(context), TFE_ContextStartStep(context);
    show(execute(new_op(context, "square", {x})));
    TFE_ContextEndStep(context);
    OK(TFE_ContextExportRunMetadata(context, metadata, st)), SHOW(contains(metadata, "Mul"));
    TFE_ContextDisableRunMetadata(context), TFE_ContextClearCaches(context);
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "square", {n})));
    const TFE_Op *callee = new_op(context, "square");
    for (int way = 0; way < 3; way++) {
        TFE_Op *op = way < 2 ? new_op(context, "PartitionedCall") : new_op(context, "Case", {zero});
        OK(TFE_OpAddInputList(op, &x, 1, st));
        TFE_OpSetAttrTypeList(op, "Tout", List<TF_DataType>{TF_FLOAT}.begin(), 1);
        if (way == 0) TFE_OpSetAttrFunctionName(op, "f", "square", 6);
        if (way == 1) TFE_OpSetAttrFunction(op, "f", callee);
        if (way == 2) TFE_OpSetAttrFunctionList(op, "branches", &callee, 1);
        show(execute(op));
    }
    TFE_DeleteOp((TFE_Op *)callee);
    for (int i = 0; i < 2; i++)
        SHOW(TFE_ContextHasFunction(context, "square")), OK(TFE_ContextRemoveFunction(context, "square", st));
    SHOW(TFE_ContextHasFunction(context, "square"));
    FAILS(TF_NOT_FOUND, TFE_NewOp(context, "square", st));
    TF_DeleteFunction(function), TF_DeleteFunction(back), TF_DeleteBuffer(message), TF_DeleteBuffer(metadata);
    drop({x, zero, n}), TFE_DeleteContext(context);
}

OURS(an_op_reaches_files_but_a_function_does_not) {
    TFE_Context *context = new_context();
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x", TF_STRING), y = node(graph, "ReadFile", "y", {x});
    TF_Function *function =
        TF_GraphToFunction(graph, "peek", false, -1, nullptr, 1, &x, 1, &y, nullptr, nullptr, nullptr, st);
    OK(TFE_ContextAddFunction(context, function, st));
    TFE_TensorHandle *path = handle_of(strings({}, {fixture("weights.index")}));
    OK(drop({execute(new_op(context, "ReadFile", {path}))}));
    FAILS(TF_PERMISSION_DENIED, execute(new_op(context, "peek", {path})));
    FAILS(TF_UNIMPLEMENTED, TFE_NewOp(context, "TPUOrdinalSelector", st));
    drop({path}), TF_DeleteFunction(function), TF_DeleteGraph(graph), TFE_DeleteContext(context);
}

TEST(an_async_error_sticks_until_it_is_cleared) {
    TFE_Context *context = new_context(true);
    TFE_Executor *executor = TFE_ContextGetExecutorForThread(context);
    SHOW(TFE_ExecutorIsAsync(executor));
    TFE_TensorHandle *x = handle_of(floats({1, 2}, {1, 2})), *good, *bad;
    OK(good = execute(new_op(context, "Neg", {x})));
    OK(bad = execute(new_op(context, "MatMul", {x, x})));
    FAILS(TF_INVALID_ARGUMENT, TFE_ExecutorWaitForAllPendingNodes(executor, st));
    FAILS(TF_INVALID_ARGUMENT, TFE_TensorHandleResolve(bad, st));
    FAILS(TF_INVALID_ARGUMENT, execute(new_op(context, "Neg", {x})));
    TFE_ExecutorClearError(executor);
    OK(TFE_TensorHandleGetStatus(good, st));
    show(execute(new_op(context, "Square", {good})));
    OK(TFE_ContextAsyncWait(context, st));
    FAILS(TF_INVALID_ARGUMENT, TFE_TensorHandleNumDims(bad, st));
    drop({x, good, bad}), TFE_DeleteExecutor(executor), TFE_DeleteContext(context);
}

TEST(a_thread_installs_its_own_executor) {
    TFE_Context *context = new_context();
    TFE_Executor *old = TFE_ContextGetExecutorForThread(context), *queue = TFE_NewExecutor(true, true, 2);
    TFE_ContextSetExecutorForThread(context, queue);
    auto report = [](void *context) {
        TFE_Executor *executor = TFE_ContextGetExecutorForThread((TFE_Context *)context);
        SHOW(TFE_ExecutorIsAsync(executor));
        TFE_DeleteExecutor(executor);
    };
    report(context), on_another_thread(report, context);
    TFE_TensorHandle *v = eager_variable(context, "v", 1), *one = handle_of(floats({}, {1}));
    for (int i = 0; i < 20; i++) OK(execute(new_op(context, "AssignAddVariableOp", {v, one})));
    OK(TFE_ExecutorWaitForAllPendingNodes(queue, st));
    TFE_ContextSetExecutorForThread(context, old);
    report(context), show(eager_read(context, v));
    drop({v, one}), TFE_DeleteExecutor(queue), TFE_DeleteExecutor(old), TFE_DeleteContext(context);
}

TEST(cancelling_runs_each_callback_once) {
    TFE_CancellationManager *manager = TFE_NewCancellationManager();
    TFE_CancelCallback callback = {[](void *argument) {
                                       TFE_CancellationManager *manager = (TFE_CancellationManager *)argument;
                                       SHOW(TFE_CancellationManagerIsCancelling(manager)),
                                           SHOW(TFE_CancellationManagerIsCancelled(manager));
                                   },
                                   manager};
    TFE_CancellationToken tokens[4];
    for (TFE_CancellationToken &token : tokens) token = TFE_CancellationManagerGetToken(manager);
    for (int i = 0; i < 3; i++) SHOW(TFE_CancellationManagerRegisterCallback(manager, tokens[i], &callback, "note"));
    SHOW(TFE_CancellationManagerDeregisterCallback(manager, tokens[0])),
        SHOW(TFE_CancellationManagerTryDeregisterCallback(manager, tokens[1]));
    for (int i = 0; i < 2; i++)
        TFE_CancellationManagerStartCancel(manager), SHOW(TFE_CancellationManagerIsCancelled(manager));
    SHOW(TFE_CancellationManagerRegisterCallback(manager, tokens[3], &callback, "late")),
        SHOW(TFE_CancellationManagerDeregisterCallback(manager, tokens[2]));
    TFE_Context *context = new_context();
    TF_Function *function = square_function("square");
    OK(TFE_ContextAddFunction(context, function, st));
    TFE_TensorHandle *x = handle_of(floats({}, {3}));
    TFE_Op *op = new_op(context, "square", {x});
    OK(TFE_OpSetCancellationManager(op, manager, st));
    FAILS(TF_CANCELLED, execute(op));
    show(execute(new_op(context, "square", {x})));
    drop({x}), TF_DeleteFunction(function), TFE_DeleteContext(context), TFE_DeleteCancellationManager(manager);
}
