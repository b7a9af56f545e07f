// The version, the clock, threads and shared libraries.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "library.h"

const char *TF_Version(void) { return "2.22.0"; }

uint64_t TF_NowNanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t TF_NowMicros(void) { return TF_NowNanos() / 1000; }
uint64_t TF_NowSeconds(void) { return TF_NowNanos() / 1000000000; }

struct TF_Thread {
    pthread_t id;
    TL_Callback work;
    void *argument;
    char name[16];  // The most that the system keeps.
};

void TF_DefaultThreadOptions(TF_ThreadOptions *options) { *options = (TF_ThreadOptions){0, 0, -1}; }

static void *run_thread(void *argument) {
    TF_Thread *thread = argument;
    pthread_setname_np(pthread_self(), thread->name);
    thread->work(thread->argument);
    return NULL;
}

TF_Thread *TF_StartThread(const TF_ThreadOptions *options, const char *name, TL_Callback work, void *argument) {
    TF_Thread *thread = malloc(sizeof(TF_Thread));
    if (!thread) return NULL;
    *thread = (TF_Thread){.work = work, .argument = argument};
    snprintf(thread->name, sizeof thread->name, "%s", name);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (options && options->stack_size) pthread_attr_setstacksize(&attributes, options->stack_size);
    if (options && options->guard_size) pthread_attr_setguardsize(&attributes, options->guard_size);
    int error = pthread_create(&thread->id, &attributes, run_thread, thread);
    pthread_attr_destroy(&attributes);
    if (!error) return thread;
    fail(NULL, TF_RESOURCE_EXHAUSTED, "TF_StartThread: %s", strerror(error));
    free(thread);
    return NULL;
}

void TF_JoinThread(TF_Thread *thread) {
    if (thread) pthread_join(thread->id, NULL);
    free(thread);
}

static void *found(void *address, TF_Status *status) {
    if (address)
        succeed(status);
    else
        fail(status, TF_NOT_FOUND, "%s", dlerror() ?: "the symbol is null");
    return address;
}

void *TF_LoadSharedLibrary(const char *path, TF_Status *status) {
    return found(dlopen(path, RTLD_NOW | RTLD_LOCAL), status);
}

void *TF_GetSymbolFromLibrary(void *library, const char *name, TF_Status *status) {
    return found(dlsym(library, name), status);
}

// No plug-in ever loads, so these get only NULL.
TF_Buffer TF_GetOpList(TF_Library *library) { return (TF_Buffer){0}; }
void TF_DeleteLibraryHandle(TF_Library *library) {}
void TF_DeletePluggableDeviceLibraryHandle(TF_Library *library) {}
