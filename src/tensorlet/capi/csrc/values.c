// Numbers, texts, handles, buffers and arrays of them, to and from Python.
#include "bridge.h"

static PyObject *held(PyObject *object) {
    py.Py_IncRef(object);
    return object;
}

#define NUMBER(name, Type, to_python, from_python)                                        \
    PyObject *read_##name(const void *slot) { return py.to_python(*(const Type *)slot); } \
    void write_##name(PyObject *value, void *slot) {                                      \
        if (value) *(Type *)slot = (Type)py.from_python(value);                           \
    }

NUMBER(int, int, PyLong_FromLongLong, PyLong_AsLongLong)
NUMBER(int64, int64_t, PyLong_FromLongLong, PyLong_AsLongLong)
NUMBER(uint64, uint64_t, PyLong_FromUnsignedLongLong, PyLong_AsUnsignedLongLong)
NUMBER(address, uintptr_t, PyLong_FromUnsignedLongLong, PyLong_AsUnsignedLongLong)
NUMBER(flag, unsigned char, PyBool_FromLong, PyObject_IsTrue)
NUMBER(float, float, PyFloat_FromDouble, PyFloat_AsDouble)

PyObject *read_text(const void *slot) {
    const char *text = *(const char *const *)slot;
    return text ? py.PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape") : held(py.none);
}

// The value is a str or, where it need not be UTF-8, bytes.
void write_borrowed_text(PyObject *value, void *slot) {
    if (!value || value == py.none) {
        *(char **)slot = NULL;
    } else if (!(*(const char **)slot = py.PyUnicode_AsUTF8AndSize(value, NULL))) {
        py.PyErr_Clear();
        py.PyBytes_AsStringAndSize(value, slot, NULL);
    }
}

void write_text(PyObject *value, void *slot) {
    char *text = NULL;
    write_borrowed_text(value, &text);
    if (text && !(*(char **)slot = strdup(text))) py.PyErr_NoMemory();
}

PyObject *read_object(const void *slot) { return held(*(PyObject *const *)slot ?: py.none); }

void write_borrowed_object(PyObject *value, void *slot) { *(PyObject **)slot = value == py.none ? NULL : value; }

void write_object(PyObject *value, void *slot) { *(PyObject **)slot = value == py.none ? NULL : held(value); }

PyObject *tuple_of(PyObject **items, size_t count) {
    PyObject *tuple = has_failed() ? NULL : py.PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        if (tuple)
            py.PyTuple_SetItem(tuple, (Py_ssize_t)i, items[i]);
        else
            py.Py_DecRef(items[i]);
    }
    return tuple;
}

// TF_Output and TF_Input have the same layout.
PyObject *read_port(const void *slot) {
    const TF_Output *port = slot;
    if (!port->oper) return reject("an input or output has no operation", "");
    return tuple_of((PyObject *[]){read_object(&port->oper), read_int(&port->index)}, 2);
}

void write_port(PyObject *value, void *slot) {
    TF_Output *port = slot;
    if (!value) return;
    write_borrowed_object(py.PyTuple_GetItem(value, 0), &port->oper);
    write_int(py.PyTuple_GetItem(value, 1), &port->index);
}

PyObject *read_bytes(const void *data, size_t length) {
    if (!data && length) return reject("the address of some bytes is NULL", "");
    return py.PyBytes_FromStringAndSize(data, (Py_ssize_t)length);
}

static bool view_bytes(PyObject *value, char **data, size_t *length) {
    return value && value != py.none && py.PyBytes_AsStringAndSize(value, data, (Py_ssize_t *)length) == 0;
}

void write_bytes(PyObject *value, void *data, size_t room) {
    char *source;
    size_t length;
    if (view_bytes(value, &source, &length) && length && room) memcpy(data, source, length < room ? length : room);
}

PyObject *read_buffer(const void *slot) {
    const TF_Buffer *buffer = *(const TF_Buffer *const *)slot;
    return buffer ? read_bytes(buffer->data, buffer->length) : held(py.none);
}

void fill_buffer(PyObject *value, TF_Buffer *buffer) {
    char *data;
    size_t length;
    if (buffer && view_bytes(value, &data, &length) && !copy_into_buffer(buffer, data, length)) py.PyErr_NoMemory();
}

void write_buffer(PyObject *value, void *slot) {
    char *data;
    size_t length;
    if (view_bytes(value, &data, &length) && !(*(TF_Buffer **)slot = TF_NewBufferFromString(data, length)))
        py.PyErr_NoMemory();
}

static PyObject *tuple_for(const void *items, int64_t count) {
    return !items && count ? reject("the address of an array is NULL", "") : py.PyTuple_New(count);
}

// After a failure the tuple is only fit to be released.
PyObject *read_array(Reader read, const void *items, size_t item_size, int64_t count) {
    if (count < 0) return held(py.none);
    PyObject *tuple = tuple_for(items, count);
    for (int64_t i = 0; tuple && i < count; i++)
        py.PyTuple_SetItem(tuple, i, read((const char *)items + i * item_size));
    return tuple;
}

PyObject *read_byte_strings(const void *const *strings, const size_t *lengths, int count) {
    PyObject *tuple = tuple_for(strings && lengths ? strings : NULL, count);
    for (int i = 0; tuple && i < count; i++) py.PyTuple_SetItem(tuple, i, read_bytes(strings[i], lengths[i]));
    return tuple;
}

PyObject *read_shapes(const int64_t *const *dims, const int *ranks, int count) {
    PyObject *tuple = tuple_for(dims && ranks ? dims : NULL, count);
    for (int i = 0; tuple && i < count; i++)
        py.PyTuple_SetItem(tuple, i, read_array(read_int64, dims[i], sizeof **dims, ranks[i]));
    return tuple;
}

void write_array(Writer write, PyObject *value, void *items, size_t item_size, int64_t room) {
    int64_t count = value && items ? py.PySequence_Size(value) : 0;
    for (int64_t i = 0; i < count && i < room && !has_failed(); i++) {
        PyObject *item = py.PySequence_GetItem(value, i);
        write(item, (char *)items + i * item_size);
        py.Py_DecRef(item);
    }
}
