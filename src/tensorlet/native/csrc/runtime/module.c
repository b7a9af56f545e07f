// The Python module: the Program type and a few functions. baseline.pyi describes them.
#include "run.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "platform.h"

enum { STACK_REGISTERS = 32, STACK_OPERANDS = 64 };

int64_t l2_cache_bytes = 1 << 20;
static PyObject *Failure;

static void *zeros(Py_ssize_t count, size_t size) {
    void *memory = count < 0 ? NULL : calloc((size_t)count + 1, size);
    if (!memory && !PyErr_Occurred()) PyErr_NoMemory();
    return memory;
}

// Reads a list of integers in [low, high).
static bool read_list(int32_t *out, PyObject *list, long low, long high) {
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        long value = PyLong_AsLong(PyList_GetItem(list, i));
        if (!PyErr_Occurred() && (value < low || value >= high))
            PyErr_Format(PyExc_ValueError, "no operand %ld", value);
        if (PyErr_Occurred()) return false;
        out[i] = (int32_t)value;
    }
    return true;
}

static bool read_instruction(Program *self, Instruction *out, PyObject *tuple) {
    const char *name;
    PyObject *inputs, *outputs, *released, *args;
    PyTypeObject *list = &PyList_Type;
    if (!PyArg_ParseTuple(tuple, "sO!O!O!O!", &name, list, &inputs, list, &outputs, list, &released, list, &args))
        return false;
    const Kernel *kernel = find_kernel(name);
    if (!kernel) return PyErr_Format(PyExc_ValueError, "there is no kernel named %s", name) != NULL;
    *out = (Instruction){
        .kernel = kernel->run,
        .in_count = (int)PyList_Size(inputs),
        .out_count = (int)PyList_Size(outputs),
        .release_count = (int)PyList_Size(released),
        .arg_count = (int)PyList_Size(args),
    };
    int operand_count = out->in_count + out->out_count;
    self->max_operands = (int)max(self->max_operands, operand_count);
    if (!(out->operands = zeros(operand_count + out->release_count, sizeof(int32_t)))) return false;
    if (!(out->args = zeros(out->arg_count, sizeof(Arg)))) return false;
    for (int i = 0; i < out->arg_count; i++) {
        PyObject *arg = PyList_GetItem(args, i);
        out->args[i] = PyFloat_Check(arg) ? (Arg){.f = PyFloat_AsDouble(arg)} : (Arg){.i = PyLong_AsLongLong(arg)};
        if (PyErr_Occurred()) return false;
    }
    return read_list(out->operands, inputs, -self->constant_count, self->register_count) &&
           read_list(out->operands + out->in_count, outputs, 0, self->register_count) &&
           read_list(out->operands + operand_count, released, 0, self->register_count);
}

static bool read_constant(Program *self, Tensor *out, PyObject *tuple) {
    PyObject *array;
    int dtype;
    if (!PyArg_ParseTuple(tuple, "Oi", &array, &dtype) || PyList_Append(self->arrays, array) < 0) return false;
    if (!from_array(out, array, (DType)dtype, &self->arrays)) return false;
    // Runs on other threads must not count references to it, so a block is kept by the array made here.
    if (out->block) {
        Tensor bytes = {out->data, out->block, UINT8, 1, out->size * (int64_t)item_size(out), {0}};
        bytes.dims[0] = bytes.size;
        out->block = NULL;
        PyObject *holder = to_array(&bytes);
        release(&bytes);
        bool is_held = holder && PyList_Append(self->arrays, holder) == 0 && from_array(&bytes, holder, UINT8, NULL);
        Py_XDECREF(holder);
        out->data = bytes.data;
        return is_held;
    }
    return true;
}

static void program_dealloc(PyObject *object) {
    Program *self = (Program *)object;
    for (int i = 0; self->instructions && i < self->instruction_count; i++) {
        free(self->instructions[i].operands);
        free(self->instructions[i].args);
    }
    free(self->instructions);
    free(self->constants);
    free(self->param_dtypes);
    free(self->results);
    Py_XDECREF(self->arrays);
    Py_XDECREF(self->objects);
    Py_XDECREF(self->check_bytes);
    Py_XDECREF(self->poll);
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
    empty_cache();  // A model that is dropped gives its memory back.
}

static PyObject *program_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *instructions, *constants, *params, *results, *objects, *check_bytes, *poll;
    PyTypeObject *list = &PyList_Type;
    int registers, threads;
    long long max_bytes;
    if (!PyArg_ParseTuple(args, "O!O!O!O!iO!iLOO", list, &instructions, list, &constants, list, &params, list, &results,
                          &registers, &PyTuple_Type, &objects, &threads, &max_bytes, &check_bytes, &poll))
        return NULL;
    Program *self = (Program *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->instruction_count = (int)PyList_Size(instructions);
    self->constant_count = (int)PyList_Size(constants);
    self->param_count = (int)PyList_Size(params);
    self->result_count = (int)PyList_Size(results);
    self->register_count = (int)max(registers, self->param_count);
    self->threads = (int)min(max(threads, 1), MAX_THREADS);
    self->max_bytes = max_bytes;
    self->objects = Py_NewRef(objects);
    self->check_bytes = Py_NewRef(check_bytes);
    self->poll = Py_NewRef(poll);
    bool is_read = (self->arrays = PyList_New(0)) &&
                   (self->instructions = zeros(self->instruction_count, sizeof(Instruction))) &&
                   (self->constants = zeros(self->constant_count, sizeof(Tensor))) &&
                   (self->param_dtypes = zeros(self->param_count, sizeof(int32_t))) &&
                   (self->results = zeros(self->result_count, sizeof(int32_t))) &&
                   read_list(self->param_dtypes, params, 1, DTYPE_COUNT) &&
                   read_list(self->results, results, 0, self->register_count);
    for (int i = 0; is_read && i < self->constant_count; i++)
        is_read = read_constant(self, &self->constants[i], PyList_GetItem(constants, i));
    for (int i = 0; is_read && i < self->instruction_count; i++)
        is_read = read_instruction(self, &self->instructions[i], PyList_GetItem(instructions, i));
    if (!is_read) Py_CLEAR(self);
    return (PyObject *)self;
}

static Outcome read_params(Run *run) {
    for (int i = 0; i < run->program->param_count; i++) {
        if (!from_array(&run->registers[i], run->inputs[i], (DType)run->program->param_dtypes[i], &run->arrays))
            return RAISED;
        if (run->registers[i].rank > MAX_RANK) {
            run->reason = "an input has too many axes";
            return DECLINED;
        }
    }
    return FINISHED;
}

static PyObject *write_results(Run *run) {
    PyObject *results = PyList_New(run->program->result_count);
    for (int i = 0; results && i < run->program->result_count; i++) {
        PyObject *array = to_result(run, &run->registers[run->program->results[i]]);
        if (!array || PyList_SetItem(results, i, array) < 0) Py_CLEAR(results);
    }
    return results;
}

static void raise_failure(const Run *run, Outcome outcome) {
    if (outcome == OUT_OF_MEMORY) PyErr_NoMemory();
    if (outcome != INVALID && outcome != DECLINED) return;
    PyObject *args = Py_BuildValue("LsN", (long long)run->current, run->reason, PyBool_FromLong(outcome == DECLINED));
    if (args) PyErr_SetObject(Failure, args);
    Py_XDECREF(args);
}

static PyObject *run_program(const Program *program, PyObject *const *arrays, Py_ssize_t count, Timing *timings) {
    if (count != program->param_count)
        return PyErr_Format(PyExc_TypeError, "the program takes %d arrays, not %zd", program->param_count, count);
    Tensor registers[STACK_REGISTERS];
    Tensor *operands[STACK_OPERANDS];
    Run run = {.program = program, .registers = registers, .operands = operands, .inputs = arrays, .timings = timings};
    void *heap = NULL;
    if (program->register_count > STACK_REGISTERS || program->max_operands > STACK_OPERANDS) {
        heap =
            malloc((size_t)program->register_count * sizeof(Tensor) + (size_t)program->max_operands * sizeof(void *));
        if (!heap) return PyErr_NoMemory();
        run.registers = heap;
        run.operands = (Tensor **)(run.registers + program->register_count);
    }
    for (int i = 0; i < program->register_count; i++) run.registers[i].block = NULL;

    Outcome outcome = read_params(&run);
    if (outcome == FINISHED) outcome = execute(&run);
    PyObject *results = outcome == FINISHED ? write_results(&run) : NULL;
    raise_failure(&run, outcome);

    for (int i = 0; i < program->register_count; i++) release(&run.registers[i]);
    release_blocks(&run.bytes);
    Py_XDECREF(run.arrays);
    free(heap);
    return results;
}

static PyObject *program_run(PyObject *self, PyObject *const *arrays, Py_ssize_t count) {
    return run_program((Program *)self, arrays, count, NULL);
}

static PyObject *program_profile(PyObject *object, PyObject *const *arrays, Py_ssize_t count) {
    Program *self = (Program *)object;
    Timing *timings = zeros(self->instruction_count, sizeof(Timing));
    PyObject *results = timings ? run_program(self, arrays, count, timings) : NULL;
    PyObject *rows = results ? PyList_New(self->instruction_count) : NULL;
    for (int i = 0; rows && i < self->instruction_count; i++) {
        PyObject *row = Py_BuildValue("Ld", (long long)timings[i].runs, timings[i].seconds);
        if (!row || PyList_SetItem(rows, i, row) < 0) Py_CLEAR(rows);
    }
    Py_XDECREF(results);
    free(timings);
    return rows;
}

static PyMethodDef program_methods[] = {
    {"run", (PyCFunction)(void (*)(void))program_run, METH_FASTCALL, NULL},
    {"profile", (PyCFunction)(void (*)(void))program_profile, METH_FASTCALL, NULL},
    {0},
};
static PyType_Slot program_slots[] = {
    {Py_tp_new, program_new}, {Py_tp_dealloc, program_dealloc}, {Py_tp_methods, program_methods}, {0}};
static PyType_Spec program_spec = {"tensorlet.native.Program", sizeof(Program), 0, Py_TPFLAGS_DEFAULT, program_slots};

static PyObject *py_flush_denormals(PyObject *module, PyObject *unused) {
    return PyLong_FromUnsignedLongLong(flush_denormals());
}

static void restore_denormals(uint64_t mode) {
    set_float_mode((float_mode() & ~(uint64_t)FLUSH_DENORMALS) | (mode & FLUSH_DENORMALS));
}

static PyObject *py_restore_float_mode(PyObject *module, PyObject *argument) {
    uint64_t mode = PyLong_AsUnsignedLongLong(argument);
    if (PyErr_Occurred()) return NULL;
    restore_denormals(mode);
    Py_RETURN_NONE;
}

static PyObject *call(PyObject *function, PyObject *const *arguments, Py_ssize_t count) {
    // The limited API has no vector call. This form comes closest, as it makes no tuple.
    if (count == 2) return PyObject_CallFunctionObjArgs(function, arguments[0], arguments[1], NULL);
    PyObject *tuple = PyTuple_New(count);
    if (!tuple) return NULL;
    for (Py_ssize_t i = 0; i < count; i++) PyTuple_SetItem(tuple, i, Py_NewRef(arguments[i]));
    PyObject *result = PyObject_CallObject(function, tuple);
    Py_DECREF(tuple);
    return result;
}

static PyObject *run_flushed(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    if (count < 1) return PyErr_Format(PyExc_TypeError, "run_flushed needs a function to call");
    uint64_t mode = flush_denormals();
    PyObject *result = call(arguments[0], arguments + 1, count - 1);
    restore_denormals(mode);
    return result;
}

static PyObject *py_set_crowded(PyObject *module, PyObject *flag) {
    set_crowded(flag == Py_True);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"holds_only_bytes", holds_only_bytes, METH_O, NULL},
    {"set_crowded", py_set_crowded, METH_O, NULL},
    {"flush_denormals", py_flush_denormals, METH_NOARGS, NULL},
    {"restore_float_mode", py_restore_float_mode, METH_O, NULL},
    {"run_flushed", (PyCFunction)(void (*)(void))run_flushed, METH_FASTCALL, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "engine", .m_size = -1, .m_methods = functions};

// Takes the reference over.
static bool add(PyObject *module, const char *name, PyObject *value) {
    bool is_added = PyModule_AddObjectRef(module, name, value) == 0;
    Py_XDECREF(value);
    return is_added;
}

#ifndef _WIN32
static void reset_in_child(void) {
    unlock_cache();
    forget_threads();
}

// Python's own hooks would not do: other Python code runs between them and the fork, and may free a block.
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock_cache, unlock_cache, reset_in_child); }
#endif

PyMODINIT_FUNC JOIN(PyInit_, MODULE)(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    if (sysconf(_SC_LEVEL2_CACHE_SIZE) > 0) l2_cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    PyObject *module = import_numpy() ? PyModule_Create(&definition) : NULL;
    bool is_made = module && (Failure = PyErr_NewException("tensorlet.native.Failure", NULL, NULL)) &&
                   add(module, "Failure", Py_NewRef(Failure)) &&
                   add(module, "Program", PyType_FromSpec(&program_spec)) && add(module, "Table", new_table_type()) &&
                   add(module, "POINTWISE_STEPS", pointwise_step_numbers()) &&
                   add(module, "ITEM_SIZES", PyBytes_FromStringAndSize((const char *)ITEM_SIZES, DTYPE_COUNT)) &&
                   add(module, "MAX_RANK", PyLong_FromLong(MAX_RANK));
    if (!is_made) Py_CLEAR(module);
    return module;
}
