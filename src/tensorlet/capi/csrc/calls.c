// One call into Python, and its outcome as a status.
#include "bridge.h"

// From capi/host.py, once the package is loaded.
static PyObject *explain, *invalid_argument;
static atomic_bool is_broken;

static PyObject *import(const char *module_name, const char *name) {
    PyObject *module = py.PyImport_ImportModule(module_name);
    PyObject *found = module ? py.PyObject_GetAttrString(module, name) : NULL;
    py.Py_DecRef(module);
    return found;
}

static PyObject *call_with(PyObject *function, PyObject **arguments, size_t count) {
    PyObject *result = has_failed() ? NULL : py.PyObject_Vectorcall(function, arguments, count, NULL);
    for (size_t i = 0; i < count; i++) py.Py_DecRef(arguments[i]);
    return result;
}

// Clears the pending exception, and gives it.
static PyObject *take_error(void) {
    PyObject *type, *error, *traceback;
    py.PyErr_Fetch(&type, &error, &traceback);
    py.PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback) py.PyException_SetTraceback(error, traceback);
    py.Py_DecRef(type);
    py.Py_DecRef(traceback);
    return error;
}

static const char *text_of(PyObject *text) {
    return (text ? py.PyUnicode_AsUTF8AndSize(text, NULL) : NULL) ?: "unknown error";
}

// Without a status, the problem is told once.
static bool cannot_start(TF_Status *status, const char *problem) {
    if (!atomic_exchange(&is_broken, true) || status) fail(status, TF_FAILED_PRECONDITION, "%s", problem);
    return false;
}

static bool load_package(TF_Status *status) {
    static char *problem;
    if (explain) return true;
    if (problem) return cannot_start(status, problem);
    PyObject *attach = import("tensorlet.capi.host", "attach"), *hooks = NULL;
    if (attach) {
        const char *path = own_path();
        PyObject *arguments[] = {read_text(&path), py.PyLong_FromLongLong(TABLE_CHECKSUM), memory_class()};
        hooks = call_with(attach, arguments, 3);
        py.Py_DecRef(attach);
    }
    if (hooks) {
        invalid_argument = py.PyTuple_GetItem(hooks, 1);
        explain = py.PyTuple_GetItem(hooks, 0);
        return true;
    }
    PyObject *error = take_error(), *reason = py.PyObject_Str(error), *executable = import("sys", "executable");
    const char *format =
        "%s cannot load Tensorlet in %s: %s. Install Tensorlet for that Python, and run `tensorlet c-library` again.";
    if (asprintf(&problem, format, own_path(), text_of(executable), text_of(reason)) < 0)
        problem = "cannot load Tensorlet";
    py.Py_DecRef(executable);
    py.Py_DecRef(reason);
    py.Py_DecRef(error);
    return cannot_start(status, problem);
}

bool begin(Call *call, Target *target, TF_Status *status) {
    *call = (Call){.target = target, .status = status};
    if (!enter_python(&call->visit)) {
        if (start_python()) return cannot_start(status, start_python());
        if (!target->is_cleanup) return cannot_start(status, "the host has ended its Python, on which Tensorlet ran");
        succeed(status);
        return false;
    }
    if (load_package(status)) return true;
    leave_python(&call->visit);
    return false;
}

bool invoke(Call *call, PyObject **arguments, size_t count) {
    Target *target = call->target;
    if (!target->function && !has_failed()) {
        PyObject *function = import(target->module, target->name);  // Another thread may get there meanwhile.
        if (function) target->function = function;
    }
    return (call->result = call_with(target->function, arguments, count));
}

PyObject *part(Call *call, int index) { return has_failed() ? NULL : py.PyTuple_GetItem(call->result, index); }

static void report(Call *call) {
    PyObject *error = take_error();
    bool is_interrupt = py.PyErr_GivenExceptionMatches(error, *py.interrupt);
    PyObject *outcome = call_with(explain, &error, 1);
    TF_Code code = outcome ? (TF_Code)py.PyLong_AsLongLong(py.PyTuple_GetItem(outcome, 0)) : TF_INTERNAL;
    const char *message = text_of(outcome ? py.PyTuple_GetItem(outcome, 1) : NULL);
    if (call->status)
        fail(call->status, code, "%s", message);
    else
        fail(NULL, code, "%s: %s", call->target->name, message);
    py.Py_DecRef(outcome);
    py.PyErr_Clear();
    if (is_interrupt) py.PyErr_SetInterrupt();  // It was meant for a Python host.
}

void finish(Call *call, const void *taken) {
    if (has_failed())
        report(call);
    else
        succeed(call->status);
    py.Py_DecRef(call->result);
    py.Py_DecRef((PyObject *)taken);
    leave_python(&call->visit);
}

PyObject *reject(const char *message, const char *detail) {
    return has_failed() ? NULL : py.PyErr_Format(invalid_argument, "%s%s", message, detail);
}

bool is_given(const void *pointer, const char *name) { return pointer || reject("this argument is NULL: ", name); }

bool is_unfilled(const TF_Buffer *buffer) {
    return !buffer || !buffer->data || reject("an output buffer must be empty", "");
}

static char nothing;

void *stand_in(void) { return &nothing; }

void release(const void *handle) {
    Visit visit;
    if (!handle || handle == &nothing || !enter_python(&visit)) return;
    py.Py_DecRef((PyObject *)handle);
    leave_python(&visit);
}
