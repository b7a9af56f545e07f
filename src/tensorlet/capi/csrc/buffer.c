#include "library.h"

static void free_data(void *data, size_t length) { free(data); }

bool copy_into_buffer(TF_Buffer *buffer, const void *data, size_t length) {
    void *copy = malloc(length ? length : 1);
    if (!copy) return false;
    if (length) memcpy(copy, data, length);
    *buffer = (TF_Buffer){copy, length, free_data};
    return true;
}

TF_Buffer *TF_NewBuffer(void) { return calloc(1, sizeof(TF_Buffer)); }

TF_Buffer *TF_NewBufferFromString(const void *data, size_t length) {
    TF_Buffer *buffer = TF_NewBuffer();
    if (buffer && copy_into_buffer(buffer, data, length)) return buffer;
    free(buffer);
    return NULL;
}

void TF_DeleteBuffer(TF_Buffer *buffer) {
    if (buffer && buffer->data_deallocator) buffer->data_deallocator((void *)buffer->data, buffer->length);
    free(buffer);
}

TF_Buffer TF_GetBuffer(TF_Buffer *buffer) { return *buffer; }
