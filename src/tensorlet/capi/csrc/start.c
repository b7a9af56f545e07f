// Finding or starting Python.
#include "interpreter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

Python py;

// `tensorlet c-library` looks for this text, and writes the strings of an Environment after its NUL.
__attribute__((used)) static char settings[16384] = "Tensorlet's environment follows.";

static char problem[8192];

static bool give_up(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return false;
}

static const char *after(const char *text) { return text + strlen(text) + 1; }

static Environment environment(void) {
    const char *volatile start = settings;  // The compiler must not go by the contents that it sees.
    const char *libpython = after(start), *executable = after(libpython), *version = after(executable);
    return (Environment){libpython, executable, version, after(version)};
}

const char *own_path(void) {
    Dl_info info;
    return dladdr(&py, &info) ? info.dli_fname : "libtensorflow.so.2";
}

static void *find(void *library, const char *name) {
    void *address = dlsym(library, name);
    if (!address) give_up("this process's Python lacks %s; Tensorlet needs CPython 3.11 or later", name);
    return address;
}

static bool find_functions(void *library) {
#define FIND(name) (py.name = find(library, #name)) &&
    return PYTHON_FUNCTIONS(FIND)(py.none = find(library, "_Py_NoneStruct")) &&
           (py.interrupt = find(library, "PyExc_KeyboardInterrupt"));
#undef FIND
}

// Importing `signal` takes SIGINT over, whoever does it and however Python was configured. Only the first import does.
static void keep_host_signals(void) {
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    py.Py_DecRef(py.PyImport_ImportModule("_signal"));
    sigaction(SIGINT, &action, NULL);
}

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

// The package may lie where an isolated Python does not look, such as in the user's own site-packages.
static void add_folders(void *library, const char *folders) {
    PyObject *path = CALL(PySys_GetObject, "path");
    for (const char *folder = folders; *folder; folder = after(folder)) {
        PyObject *text = CALL(PyUnicode_DecodeFSDefault, folder);
        if (text && !CALL(PySequence_Contains, path, text)) CALL(PyList_Insert, path, 0, text);
        py.Py_DecRef(text);
    }
}

// The isolated configuration leaves the locale, signals and C's streams alone, and reads no PYTHON* variable.
static bool initialize(void *library, const Environment *env) {
    const char *version = CALL(Py_GetVersion);
    if (strncmp(version, env->version, strlen(env->version)))
        return give_up(
            "this program is linked to Python %.7s, but %s is made for %s. Run `tensorlet c-library` in an environment "
            "of the program's Python.",
            version, own_path(), env->executable);
    PyPreConfig first;
    CALL(PyPreConfig_InitIsolatedConfig, &first);
    first.utf8_mode = 1;
#ifdef SANITIZED
    first.allocator = PYMEM_ALLOCATOR_MALLOC;  // Handles are Python's objects, whose own allocator ASan cannot watch.
#endif
    PyStatus status = CALL(Py_PreInitialize, &first);
    if (!status.err_msg) {
        // Its layout differs between versions, so no member is touched: the program's name leads to the environment.
        union {
            PyConfig config;
            char room[4096];
        } any;
        CALL(PyConfig_InitIsolatedConfig, &any.config);
        status = CALL(PyConfig_SetBytesArgv, &any.config, 1, (char *const *)&env->executable);
        if (!status.err_msg) status = CALL(Py_InitializeFromConfig, &any.config);
        CALL(PyConfig_Clear, &any.config);
    }
    if (status.err_msg)
        return give_up(
            "cannot start the Python of %s: %s. Repair it, or run `tensorlet c-library` in another environment.",
            env->executable, status.err_msg);
    keep_host_signals();
    add_folders(library, env->folders);
    py.PyErr_Clear();
    py.PyEval_SaveThread();
    return true;
}

static bool find_or_start(void) {
    static const char CURE[] = "Run `tensorlet c-library` again, in an environment that has Tensorlet";
    Environment env = environment();
    void *library = RTLD_DEFAULT;
    __typeof__(Py_IsInitialized) *is_running = dlsym(library, "Py_IsInitialized");
    if (is_running && is_running()) return find_functions(library);
    if (!*env.executable)
        return give_up("%s is tied to no Python. Use the copy that `tensorlet c-library DIR` writes.", own_path());
    if (access(env.executable, F_OK))
        return give_up("%s is made for %s, which is gone. %s.", own_path(), env.executable, CURE);
    if (!is_running) {
        if (!*env.libpython)
            return give_up(
                "%s has no shared library, so %s works only inside Python. %s and whose Python has libpython.",
                env.executable, own_path(), CURE);
        // Extension modules expect Python's symbols to be global.
        if (!(library = dlopen(env.libpython, RTLD_NOW | RTLD_GLOBAL)))
            return give_up("cannot load Python: %s. %s.", dlerror(), CURE);
    }
    return find_functions(library) && (py.Py_IsInitialized() || initialize(library, &env));
}

static void start_once(void) { find_or_start(); }

const char *start_python(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return *problem ? problem : NULL;
}
