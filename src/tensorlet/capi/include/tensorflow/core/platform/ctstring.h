// TF_TString, the element of a string tensor, for 64-bit little-endian machines.
#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_H_

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The low two bits of the first byte. The size is stored above them.
typedef enum TF_TString_Type {
    TF_TSTR_SMALL = 0,
    TF_TSTR_LARGE = 1,
    TF_TSTR_OFFSET = 2,
    TF_TSTR_VIEW = 3,
    TF_TSTR_TYPE_MASK = 3,
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

// What keeps the bytes of a view alive.
typedef struct TStringOwnerCApi {
    void (*ref)(struct TStringOwnerCApi *self);
    bool (*unref)(struct TStringOwnerCApi *self);
    void *obj;
} TStringOwnerCApi;

typedef struct TF_TString {
    union {
        struct {
            uint8_t size;
            char str[TF_TString_SmallCapacity + 1];
        } smll;
        // `ptr` comes from malloc, with room for `cap` bytes and a NUL.
        struct {
            size_t size, cap;
            char *ptr;
        } large;
        // The bytes lie `offset` after the start of this struct.
        struct {
            uint32_t size, offset, count;
        } offset;
        struct {
            size_t size;
            const char *ptr;
            TStringOwnerCApi *owner_ref;
        } view;
    } u;
} TF_TString;

static inline void TF_TString_Init(TF_TString *string) { memset(string, 0, sizeof *string); }

static inline TF_TString_Type TF_TString_GetType(const TF_TString *string) {
    return (TF_TString_Type)(string->u.smll.size & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString *string) {
    TF_TString_Type type = TF_TString_GetType(string);
    if (type == TF_TSTR_SMALL) return string->u.smll.size >> 2;
    return (type == TF_TSTR_OFFSET ? string->u.offset.size : string->u.large.size) >> 2;
}

static inline size_t TF_TString_GetCapacity(const TF_TString *string) {
    TF_TString_Type type = TF_TString_GetType(string);
    if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
    return type == TF_TSTR_LARGE ? string->u.large.cap : 0;
}

static inline const char *TF_TString_GetDataPointer(const TF_TString *string) {
    TF_TString_Type type = TF_TString_GetType(string);
    if (type == TF_TSTR_SMALL) return string->u.smll.str;
    if (type == TF_TSTR_OFFSET) return (const char *)string + string->u.offset.offset;
    return type == TF_TSTR_LARGE ? string->u.large.ptr : string->u.view.ptr;
}

// A string that held memory is empty afterwards, so a second call does no harm.
static inline void TF_TString_Dealloc(TF_TString *string) {
    TF_TString_Type type = TF_TString_GetType(string);
    if (type == TF_TSTR_LARGE)
        free(string->u.large.ptr);
    else if (type == TF_TSTR_VIEW && string->u.view.owner_ref)
        string->u.view.owner_ref->unref(string->u.view.owner_ref);
    else
        return;
    TF_TString_Init(string);
}

// Gives the string memory of its own with this much room, which holds the first `kept` of `bytes`. Those may be its
// own.
static inline char *TL_TString_Rebuild(TF_TString *string, size_t room, size_t size, const char *bytes, size_t kept) {
    TF_TString fresh;
    TF_TString_Init(&fresh);
    char *data = fresh.u.smll.str;
    if (room <= TF_TString_SmallCapacity) {
        fresh.u.smll.size = (uint8_t)(size << 2);
    } else {
        fresh.u.large.size = size << 2 | TF_TSTR_LARGE;
        fresh.u.large.cap = room | 15;
        if (room > SIZE_MAX >> 2 || !(data = fresh.u.large.ptr = (char *)malloc(fresh.u.large.cap + 1))) abort();
    }
    if (kept) memcpy(data, bytes, kept);
    data[size] = 0;
    TF_TString_Dealloc(string);
    *string = fresh;
    return (char *)TF_TString_GetDataPointer(string);
}

static inline void TF_TString_Copy(TF_TString *string, const char *bytes, size_t size) {
    TL_TString_Rebuild(string, size, size, bytes, size);
}

static inline char *TF_TString_ResizeUninitialized(TF_TString *string, size_t size) {
    size_t old = TF_TString_GetSize(string);
    if (TF_TString_GetType(string) != TF_TSTR_LARGE || size <= TF_TString_SmallCapacity || size > string->u.large.cap)
        return TL_TString_Rebuild(string, size, size, TF_TString_GetDataPointer(string), old < size ? old : size);
    string->u.large.size = size << 2 | TF_TSTR_LARGE;
    string->u.large.ptr[size] = 0;
    return string->u.large.ptr;
}

static inline char *TF_TString_Resize(TF_TString *string, size_t size, char filler) {
    size_t old = TF_TString_GetSize(string);
    char *data = TF_TString_ResizeUninitialized(string, size);
    if (size > old) memset(data + old, filler, size - old);
    return data;
}

static inline char *TF_TString_GetMutableDataPointer(TF_TString *string) {
    return TF_TString_ResizeUninitialized(string, TF_TString_GetSize(string));
}

static inline void TF_TString_Reserve(TF_TString *string, size_t room) {
    if (room <= TF_TString_SmallCapacity || room <= TF_TString_GetCapacity(string)) return;
    size_t size = TF_TString_GetSize(string);
    TL_TString_Rebuild(string, room > size ? room : size, size, TF_TString_GetDataPointer(string), size);
}

static inline void TF_TString_ReserveAmortized(TF_TString *string, size_t room) {
    size_t present = TF_TString_GetCapacity(string);
    if (room > present) TF_TString_Reserve(string, room > 2 * present ? room : 2 * present);
}

static inline void TF_TString_AppendN(TF_TString *string, const char *bytes, size_t count) {
    size_t size = TF_TString_GetSize(string);
    TF_TString_ReserveAmortized(string, size + count);
    if (count) memcpy(TF_TString_ResizeUninitialized(string, size + count) + size, bytes, count);
}

static inline void TF_TString_Append(TF_TString *string, const TF_TString *more) {
    size_t count = TF_TString_GetSize(more);
    TF_TString_ReserveAmortized(string, TF_TString_GetSize(string) + count);  // First, as the two may be the same.
    TF_TString_AppendN(string, TF_TString_GetDataPointer(more), count);
}

static inline void TF_TString_AssignViewWithOwner(TF_TString *string, const char *bytes, size_t size,
                                                  TStringOwnerCApi *owner) {
    if (owner) owner->ref(owner);
    TF_TString_Dealloc(string);
    string->u.view.size = size << 2 | TF_TSTR_VIEW;
    string->u.view.ptr = bytes;
    string->u.view.owner_ref = owner;
}

static inline void TF_TString_AssignView(TF_TString *string, const char *bytes, size_t size) {
    TF_TString_AssignViewWithOwner(string, bytes, size, NULL);
}

// Bytes that the source owns are copied, and others are viewed.
static inline void TF_TString_Assign(TF_TString *string, const TF_TString *source) {
    TF_TString_Type type = TF_TString_GetType(source);
    const char *bytes = TF_TString_GetDataPointer(source);
    if (string == source) return;
    if (type == TF_TSTR_SMALL || type == TF_TSTR_LARGE)
        TF_TString_Copy(string, bytes, TF_TString_GetSize(source));
    else
        TF_TString_AssignViewWithOwner(string, bytes, TF_TString_GetSize(source),
                                       type == TF_TSTR_VIEW ? source->u.view.owner_ref : NULL);
}

static inline void TF_TString_Move(TF_TString *string, TF_TString *source) {
    TF_TString_Type type = TF_TString_GetType(source);
    if (string == source || type == TF_TSTR_SMALL || type == TF_TSTR_OFFSET) {
        TF_TString_Assign(string, source);
        return;
    }
    TF_TString_Dealloc(string);
    *string = *source;
    TF_TString_Init(source);
}

#endif
