// A custom device that logs what reaches it, and computes on the CPU.
#include "support.h"

#define LOGGER "/job:localhost/replica:0/task:0/device:LOGGER:0"
#define CPU "/job:localhost/replica:0/task:0/device:CPU:0"

static int live_handles;
static bool pins = true;

static TFE_TensorHandle *wrap(TFE_Context *context, TFE_TensorHandle *inner, TF_Status *status) {
    TFE_CustomDeviceTensorHandle methods;
    methods.num_dims = [](void *inner, TF_Status *status) {
        return TFE_TensorHandleNumDims((TFE_TensorHandle *)inner, status);
    };
    methods.dim = [](void *inner, int axis, TF_Status *status) {
        return TFE_TensorHandleDim((TFE_TensorHandle *)inner, axis, status);
    };
    methods.deallocator = [](void *inner) { live_handles--, TFE_DeleteTensorHandle((TFE_TensorHandle *)inner); };
    live_handles++;
    return TFE_NewCustomDeviceTensorHandle(context, LOGGER, TFE_TensorHandleDataType(inner), inner, methods, status);
}

static TFE_TensorHandle *unwrap(TFE_TensorHandle *handle, TF_Status *status) {
    bool is_wrapped = !strcmp(TFE_TensorHandleDeviceName(handle, status), LOGGER);
    return is_wrapped ? (TFE_TensorHandle *)TFE_TensorHandleDevicePointer(handle, status) : handle;
}

static void run_on_cpu(const TFE_Op *given, int *count, TFE_TensorHandle **outputs, TF_Status *status, void *) {
    const char *name = TFE_OpGetName(given, status);
    printf("the device runs %s with %d inputs\n", name, TFE_OpGetFlatInputCount(given, status));
    if (!strcmp(name, "Abs")) return TF_SetStatus(status, TF_DATA_LOSS, "the device will not");
    TFE_Context *context = TFE_OpGetContext(given, status);
    TFE_Op *op = TFE_NewOp(context, name, status);
    TFE_OpAddAttrs(op, TFE_OpGetAttrs(given));
    TFE_OpSetDevice(op, CPU, status);
    for (int i = 0; i < TFE_OpGetFlatInputCount(given, status); i++)
        TFE_OpAddInput(op, unwrap(TFE_OpGetFlatInput(given, i, status), status), status);
    TFE_Execute(op, outputs, count, status);
    TFE_DeleteOp(op);
    for (int i = 0; i < *count && TF_GetCode(status) == TF_OK; i++) outputs[i] = wrap(context, outputs[i], status);
}

static TFE_CustomDevice logger() {
    TFE_CustomDevice device;
    device.copy_tensor_to_device = [](TFE_Context *context, TFE_TensorHandle *handle, TF_Status *status, void *) {
        puts("copy in");
        return wrap(context, TFE_TensorHandleCopySharingTensor(handle, status), status);
    };
    device.copy_tensor_from_device = [](TFE_Context *, TFE_TensorHandle *handle, const char *, TF_Status *status,
                                        void *) {
        puts("copy out");
        return TFE_TensorHandleCopySharingTensor(unwrap(handle, status), status);
    };
    device.execute = run_on_cpu;
    device.delete_device = [](void *label) { printf("deleted %s\n", (char *)label); };
    device.pack = [](TFE_Context *context, TFE_TensorHandle **handles, int count, TF_Status *status, void *) {
        printf("pack %d\n", count);
        return wrap(context, TFE_TensorHandleCopySharingTensor(unwrap(handles[count - 1], status), status), status);
    };
    device.shall_pin_to_this_device = [](const TFE_Op *op, TF_Status *status) {
        return pins && !*TFE_OpGetDevice(op, status);
    };
    return device;
}

static TFE_Context *context_with_logger() {
    TFE_Context *context = new_context();
    OK(TFE_RegisterCustomDevice(context, logger(), LOGGER, (void *)"the logger", st));
    return context;
}

static void show_wrapped(TFE_TensorHandle *handle) {
    CHECK(handle);
    SHOW_TEXT(TFE_TensorHandleDeviceName(handle, st));
    show(TFE_TensorHandleResolve(unwrap(handle, st), st));
    drop({handle});
}

TEST(a_name_must_be_full_and_free) {
    TFE_Context *context = context_with_logger();
    FAILS(TF_INVALID_ARGUMENT,
          TFE_RegisterCustomDevice(context, logger(), "/device:LOGGER:1", (void *)"the partial", st));
    FAILS(TF_ALREADY_EXISTS, TFE_RegisterCustomDevice(context, logger(), LOGGER, (void *)"the second", st));
    FAILS(TF_ALREADY_EXISTS, TFE_RegisterCustomDevice(context, logger(), CPU, (void *)"the impostor", st));
    SHOW(TFE_IsCustomDevice(context, LOGGER)), SHOW(TFE_IsCustomDevice(context, CPU));
    TF_DeviceList *devices = TFE_ContextListDevices(context, st);
    SHOW(TF_DeviceListCount(devices));
    TF_DeleteDeviceList(devices), TFE_DeleteContext(context);
}

TEST(ops_follow_their_inputs_to_the_device) {
    TFE_Context *context = context_with_logger();
    TFE_TensorHandle *plain = handle_of(floats({1, 2}, {3, 4})),
                     *held = TFE_TensorHandleCopyToDevice(plain, context, LOGGER, st);
    SHOW(TFE_TensorHandleNumDims(held, st)), SHOW(TFE_TensorHandleDim(held, 1, st)),
        SHOW(TFE_TensorHandleNumElements(held, st));
    TFE_Op *op = new_op(context, "MatMul", {held, plain});
    TFE_OpSetAttrBool(op, "transpose_b", true);
    show_wrapped(execute(op));
    show_wrapped(execute(new_op(context, "Neg", {plain}, LOGGER)));
    show(execute(new_op(context, "Neg", {held}, CPU)));
    show(TFE_TensorHandleCopyToDevice(held, context, CPU, st));
    FAILS(TF_DATA_LOSS, execute(new_op(context, "Abs", {held})));
    MENTIONS("the device will not");
    pins = false;
    show(execute(new_op(context, "Square", {held})));
    pins = true;
    TFE_TensorHandle *parts[] = {held, held};
    int count = 2;
    show_wrapped(TFE_CreatePackedTensorHandle(context, parts, &count, st));
    drop({plain, held});
    SHOW(live_handles);
    TFE_DeleteContext(context);
}

TEST(variables_and_functions_reach_the_device) {
    TFE_Context *context = context_with_logger();
    TF_Function *function = square_function("square");
    OK(TFE_ContextAddFunction(context, function, st));
    TFE_TensorHandle *v = eager_variable(context, "v", 5, LOGGER), *value = eager_read(context, v);
    show_wrapped(execute(new_op(context, "square", {value})));
    drop({v, value});
    SHOW(live_handles);
    TF_DeleteFunction(function), TFE_DeleteContext(context);
}
