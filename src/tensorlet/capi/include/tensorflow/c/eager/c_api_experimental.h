// Executors, cancellation, clusters and custom devices.
#ifndef TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// @types

typedef int64_t TFE_CancellationToken;

typedef struct TFE_CancelCallback {
    void (*callback)(void *context);
    void *context;
} TFE_CancelCallback;

#define TFE_CUSTOM_DEVICE_VERSION 4

// In C, the caller sets the members that have a default.
#ifdef __cplusplus
#define TL_DEFAULT(value) = value
#else
#define TL_DEFAULT(value)
#endif

// The hooks of a custom device. Each handle that a hook gives passes to the library.
typedef struct TFE_CustomDevice {
    int version TL_DEFAULT(TFE_CUSTOM_DEVICE_VERSION);
    TFE_TensorHandle *(*copy_tensor_to_device)(TFE_Context *context, TFE_TensorHandle *handle, TF_Status *status,
                                               void *device_data);
    TFE_TensorHandle *(*copy_tensor_from_device)(TFE_Context *context, TFE_TensorHandle *handle, const char *target,
                                                 TF_Status *status, void *device_data);
    void (*execute)(const TFE_Op *op, int *output_count, TFE_TensorHandle **outputs, TF_Status *status,
                    void *device_data);
    void (*delete_device)(void *device_data);
    TFE_TensorHandle *(*pack)(TFE_Context *context, TFE_TensorHandle **handles, int count, TF_Status *status,
                              void *device_data)TL_DEFAULT(NULL);
    // Whether an op that asks for no device, but has an input on this one, runs here. Without the hook it does.
    bool (*shall_pin_to_this_device)(const TFE_Op *op, TF_Status *status) TL_DEFAULT(NULL);
} TFE_CustomDevice;

// The hooks of a handle on a custom device.
typedef struct TFE_CustomDeviceTensorHandleMethods {
    int version TL_DEFAULT(TFE_CUSTOM_DEVICE_VERSION);
    int (*num_dims)(void *data, TF_Status *status);
    int64_t (*dim)(void *data, int axis, TF_Status *status);
    void (*deallocator)(void *data);
    TF_Buffer *(*summarize)(void *data, TF_Status *status)TL_DEFAULT(NULL);
} TFE_CustomDeviceTensorHandle;

// @functions

#ifdef __cplusplus
}
#endif

#endif
