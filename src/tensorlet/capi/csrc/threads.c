// Each host thread keeps one Python thread state until it ends. That holds the thread's executor and copy policy.
#include "interpreter.h"

#include <pthread.h>

static pthread_key_t state_key;

// PyGILState_Release will not do, as Python's own key for this thread may have been cleared already.
static void end_thread(void *state) {
    if (!py.Py_IsInitialized()) return;
    py.PyEval_RestoreThread(state);
    py.PyThreadState_Clear(state);
    py.PyThreadState_DeleteCurrent();
}

// Keys end in the order in which they were made, so this one precedes that of a Python which we start.
__attribute__((constructor)) static void create_key(void) { pthread_key_create(&state_key, end_thread); }

bool enter_python(Visit *visit) {
    if (start_python() || !py.Py_IsInitialized()) return false;
    if (!py.PyGILState_GetThisThreadState()) {
        py.PyGILState_Ensure();
        pthread_setspecific(state_key, py.PyEval_SaveThread());
    }
    visit->lock = py.PyGILState_Ensure();
    py.PyErr_Fetch(&visit->type, &visit->error, &visit->traceback);  // A Python host may be unwinding.
    return true;
}

void leave_python(Visit *visit) {
    py.PyErr_Restore(visit->type, visit->error, visit->traceback);
    py.PyGILState_Release(visit->lock);
}
