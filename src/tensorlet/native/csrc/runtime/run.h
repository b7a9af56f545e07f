// Programs, and the state of one run. Only the runtime and the kernels that call Python need this.
#pragma once

#include <Python.h>
#include <setjmp.h>

#include "kernel.h"

typedef struct {
    void (*kernel)(Call *);
    int in_count, out_count, release_count, arg_count;
    int32_t *operands;  // The inputs, the outputs, then the registers to release. ~n is constant n.
    Arg *args;
} Instruction;

// It never changes once it is made, so threads can run it at the same time.
typedef struct {
    PyObject_HEAD
    Instruction *instructions;
    Tensor *constants;
    int32_t *param_dtypes, *results;
    int instruction_count, constant_count, param_count, result_count, register_count, max_operands, threads;
    int64_t max_bytes;
    PyObject *arrays;   // A list that keeps the constants' data alive.
    PyObject *objects;  // A tuple that instructions refer to by index.
    PyObject *check_bytes, *poll;
} Program;

typedef enum { FINISHED, INVALID, DECLINED, RAISED, OUT_OF_MEMORY } Outcome;

typedef struct {
    int64_t runs;
    double seconds;
} Timing;

struct Run {
    const Program *program;
    PyObject *const *inputs;
    Tensor *registers;
    Tensor **operands;
    int64_t current, next;  // Instructions
    Block *scratch, *bytes;
    size_t bytes_used;
    int64_t uncollected_bytes;
    double unpolled_cycles, poll_at;
    Timing *timings;        // Null unless profiling
    PyThreadState *thread;  // Null while the run holds the GIL
    PyObject *arrays;       // A list that keeps borrowed data alive, made when it is first needed
    bool has_lent;
    uint64_t caller_float_mode;
    const char *reason;
    jmp_buf exit;
};

// interpreter.c
const Kernel *find_kernel(const char *name);
Outcome execute(Run *run);
_Noreturn void leave(Run *run, Outcome outcome);
// Whether Python wants the run to stop, in which case an exception is set.
bool is_interrupted(Run *run, double cycles);
void acquire_gil(Run *run);
void release_gil(Run *run);

// memory.c
Block *new_block(size_t size);
// Stops the run if it is above the limit on a tensor, or if there is no memory.
Block *limited_block(Call *c, int64_t size);
void release_block(Block *block);
void release_blocks(Block **list);
void empty_cache(void);
void lock_cache(void);
void unlock_cache(void);
INLINE void *block_data(Block *block) { return (char *)block + ALIGNMENT; }

// strings.c. Only between kernels does every live string lie in a register.
void collect_strings(Call *c);

// threads.c
void forget_threads(void);
void set_crowded(bool is_crowded);

// arrays.c. These need the GIL, and set an exception where they fail.
bool import_numpy(void);
PyObject *holds_only_bytes(PyObject *module, PyObject *array);
bool from_array(Tensor *out, PyObject *array, DType dtype, PyObject **keep_alive);
PyObject *to_array(Tensor *tensor);
PyObject *to_result(Run *run, Tensor *tensor);
PyObject *lend(Run *run, Tensor *tensor);
bool keep(PyObject **list, PyObject *object);

// lists.c. It needs the GIL too.
PyObject *export_list(Run *run, const Tensor *tensor);

// tables/storage.c
PyObject *new_table_type(void);

// kernels/pointwise_steps.c
PyObject *pointwise_step_numbers(void);
