// c_library MODEL INPUT OUTPUT INPUT_FILE OUTPUT_FILE SIZE...
//
// Runs a SavedModel on float32 data, and writes the result and an empty line. Then it answers each number of seconds on
// stdin with the median time of the runs in that long, and the peak memory in megabytes.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tensorflow/c/c_api.h"

enum { MIN_RUNS = 3, MAX_RUNS = 1 << 16 };

static TF_Status *status;
static TF_Session *session;
static TF_Output input, output;
static TF_Tensor *value;

static void check(void) {
    if (TF_GetCode(status) == TF_OK) return;
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
}

static TF_Tensor *run(void) {
    TF_Tensor *result;
    TF_SessionRun(session, NULL, &input, &value, 1, &output, &result, 1, NULL, 0, NULL, status);
    check();
    return result;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int compare(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median_seconds(double budget) {
    static double times[MAX_RUNS];
    int count = 0;
    for (double end = now() + budget; count < MIN_RUNS || (count < MAX_RUNS && now() < end);) {
        double start = now();
        TF_DeleteTensor(run());
        times[count++] = now() - start;
    }
    qsort(times, count, sizeof *times, compare);
    return times[count / 2];
}

static double peak_megabytes(void) {
    FILE *file = fopen("/proc/self/status", "r");
    double kilobytes = 0;
    for (char line[256]; fgets(line, sizeof line, file);) sscanf(line, "VmHWM: %lf", &kilobytes);
    fclose(file);
    return kilobytes / 1024;
}

int main(int argc, char **argv) {
    status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    const char *tag = "serve";
    session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1, graph, NULL, status);
    check();
    input = (TF_Output){TF_GraphOperationByName(graph, argv[2]), 0};
    output = (TF_Output){TF_GraphOperationByName(graph, argv[3]), 0};

    int64_t dims[8], length = sizeof(float);
    for (int i = 6; i < argc; i++) length *= dims[i - 6] = atoll(argv[i]);
    value = TF_AllocateTensor(TF_FLOAT, dims, argc - 6, length);
    FILE *source = fopen(argv[4], "rb"), *target = fopen(argv[5], "wb");
    if (fread(TF_TensorData(value), length, 1, source) != 1) return 1;
    TF_Tensor *result = run();
    fwrite(TF_TensorData(result), TF_TensorByteSize(result), 1, target);
    fclose(target);

    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("");
    for (double budget; scanf("%lf", &budget) == 1;) {
        double seconds = median_seconds(budget);
        printf("%g %g\n", seconds, peak_megabytes());
    }
}
