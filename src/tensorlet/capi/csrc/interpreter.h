// Python, which is found at run time and not linked: a host may have its own, in any version from 3.11.
#pragma once

#include <Python.h>

#include "library.h"

// clang-format off
#define PYTHON_FUNCTIONS(X) \
    X(Py_IsInitialized) X(Py_IncRef) X(Py_DecRef) \
    X(PyGILState_Ensure) X(PyGILState_Release) X(PyGILState_GetThisThreadState) \
    X(PyEval_SaveThread) X(PyEval_RestoreThread) X(PyThreadState_Clear) X(PyThreadState_DeleteCurrent) \
    X(PyErr_Occurred) X(PyErr_Fetch) X(PyErr_Restore) X(PyErr_NormalizeException) X(PyErr_Clear) X(PyErr_Format) \
    X(PyErr_NoMemory) X(PyErr_SetInterrupt) X(PyErr_GivenExceptionMatches) X(PyException_SetTraceback) \
    X(PyImport_ImportModule) X(PyObject_GetAttrString) X(PyObject_Vectorcall) X(PyObject_Str) X(PyObject_IsTrue) \
    X(PyLong_FromLongLong) X(PyLong_FromUnsignedLongLong) X(PyLong_AsLongLong) X(PyLong_AsUnsignedLongLong) \
    X(PyBool_FromLong) X(PyFloat_FromDouble) X(PyFloat_AsDouble) \
    X(PyBytes_FromStringAndSize) X(PyBytes_AsStringAndSize) X(PyUnicode_DecodeUTF8) X(PyUnicode_AsUTF8AndSize) \
    X(PyTuple_New) X(PyTuple_SetItem) X(PyTuple_GetItem) X(PySequence_Size) X(PySequence_GetItem) \
    X(PyObject_GetBuffer) X(PyBuffer_Release) X(PyBuffer_FillInfo) \
    X(PyType_FromSpec) X(PyType_GenericAlloc) X(PyObject_Free)
// clang-format on

typedef struct {
#define MEMBER(name) __typeof__(name) *name;
    PYTHON_FUNCTIONS(MEMBER)
#undef MEMBER
    PyObject *none, **interrupt;
} Python;

extern Python py;

// What `tensorlet c-library` has written into this copy of the library.
typedef struct {
    const char *libpython, *executable, *version;
    // Where imports must also look. Each ends with a NUL, and an empty one is the last.
    const char *folders;
} Environment;

// Finds the host's Python or starts one, the first time. Gives NULL, or else why there is none.
const char *start_python(void);
// The file of this library.
const char *own_path(void);

// What `enter_python` has set aside.
typedef struct {
    PyGILState_STATE lock;
    PyObject *type, *error, *traceback;
} Visit;

// Takes the GIL, unless there is no Python or the host has ended it.
bool enter_python(Visit *visit);
void leave_python(Visit *visit);
