#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "library.h"

typedef struct Payload {
    struct Payload *next;
    char *key, *value;
} Payload;

struct TSL_Status {
    TF_Code code;
    char *message;
    Payload *payloads;
};

TF_Status *TF_NewStatus(void) { return calloc(1, sizeof(TF_Status)); }

void TF_DeleteStatus(TF_Status *status) {
    succeed(status);
    free(status);
}

void succeed(TF_Status *status) {
    if (!status || status->code == TF_OK) return;
    for (Payload *payload = status->payloads, *next; payload; payload = next) {
        next = payload->next;
        free(payload->key);
        free(payload->value);
        free(payload);
    }
    free(status->message);
    *status = (TF_Status){0};
}

void fail(TF_Status *status, TF_Code code, const char *format, ...) {
    char *message;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0) message = NULL;
    va_end(arguments);
    if (status) {
        succeed(status);  // Only now, as the new message may quote the old.
        *status = (TF_Status){code, message, NULL};
    } else {
        fprintf(stderr, "tensorlet: %s\n", message ? message : format);
        free(message);
    }
}

void refuse(const char *function, TF_Status *status) {
    fail(status, TF_UNIMPLEMENTED, "%s is not implemented in Tensorlet's libtensorflow", function);
}

void TF_SetStatus(TF_Status *status, TF_Code code, const char *message) {
    if (code == TF_OK)
        succeed(status);
    else
        fail(status, code, "%s", message ? message : "");
}

TF_Code TF_GetCode(const TF_Status *status) { return status->code; }

const char *TF_Message(const TF_Status *status) { return status->message ? status->message : ""; }

void TF_SetPayload(TF_Status *status, const char *key, const char *value) {
    if (status->code == TF_OK) return;
    Payload **place = &status->payloads;
    while (*place && strcmp((*place)->key, key)) place = &(*place)->next;
    if (!*place && !(*place = calloc(1, sizeof(Payload)))) return;
    Payload old = **place;
    **place = (Payload){old.next, strdup(key), strdup(value)};
    free(old.key);
    free(old.value);
}

void TF_ForEachPayload(const TF_Status *status, TF_PayloadVisitor visit, void *context) {
    for (Payload *payload = status->payloads; payload; payload = payload->next)
        visit(payload->key, payload->value, context);
}

// For each code, the system's errors that have it, up to a 0.
static const int ERRORS[][14] = {
    [TF_CANCELLED] = {ECANCELED},
    [TF_INVALID_ARGUMENT] = {EINVAL, ENAMETOOLONG, E2BIG, EDESTADDRREQ, EDOM, EFAULT, EILSEQ, ENOPROTOOPT, ENOSTR,
                             ENOTSOCK, ENOTTY, EPROTOTYPE, ESPIPE},
    [TF_DEADLINE_EXCEEDED] = {ETIMEDOUT, ETIME},
    [TF_NOT_FOUND] = {ENOENT, ENODEV, ENXIO, ESRCH},
    [TF_ALREADY_EXISTS] = {EEXIST, EADDRNOTAVAIL, EALREADY},
    [TF_PERMISSION_DENIED] = {EPERM, EACCES, EROFS},
    [TF_RESOURCE_EXHAUSTED] = {ENOSPC, EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENODATA, ENOMEM, ENOSR, EUSERS},
    [TF_FAILED_PRECONDITION] = {ENOTEMPTY, EISDIR, ENOTDIR, EADDRINUSE, EBADF, EBUSY, ECHILD, EISCONN, ENOTBLK,
                                ENOTCONN, EPIPE, ESHUTDOWN, ETXTBSY},
    [TF_ABORTED] = {EDEADLK, ESTALE},
    [TF_OUT_OF_RANGE] = {EFBIG, EOVERFLOW, ERANGE},
    [TF_UNIMPLEMENTED] = {ENOSYS, ENOTSUP, EAFNOSUPPORT, EPFNOSUPPORT, EPROTONOSUPPORT, ESOCKTNOSUPPORT, EXDEV},
    [TF_UNAVAILABLE] = {EAGAIN, ECONNREFUSED, ECONNABORTED, ECONNRESET, EINTR, EHOSTDOWN, EHOSTUNREACH, ENETDOWN,
                        ENETRESET, ENETUNREACH, ENOLCK, ENOLINK, ENONET},
};

static TF_Code code_of(int error_number) {
    for (size_t code = 0; code < sizeof ERRORS / sizeof *ERRORS; code++)
        for (const int *error = ERRORS[code]; *error; error++)
            if (*error == error_number) return (TF_Code)code;
    return TF_UNKNOWN;
}

void TF_SetStatusFromIOError(TF_Status *status, int error_number, const char *context) {
    if (error_number)
        fail(status, code_of(error_number), "%s; %s", context, strerror(error_number));
    else
        succeed(status);
}
