// What all of the headers need.
#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TF_CAPI_EXPORT __attribute__((visibility("default")))

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif
#define TF_OFFSET_OF_END(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

// Tensorlet's names for the types of callbacks.
typedef void (*TL_Callback)(void *argument);
typedef void (*TL_Deallocator)(void *data, size_t length, void *argument);
typedef void (*TL_LogListener)(const char *message);

#endif
