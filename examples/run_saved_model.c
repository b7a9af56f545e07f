// Runs a SavedModel on one row of numbers, through TensorFlow's C API. docs/c-library.md says how to build it.
//
//     run_saved_model MODEL INPUT_NODE OUTPUT_NODE NUMBER...
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

static void check(TF_Status *status) {
    if (TF_GetCode(status) == TF_OK) return;
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
}

static TF_Output find(TF_Graph *graph, const char *name) {
    TF_Output output = {TF_GraphOperationByName(graph, name), 0};
    if (output.oper && TF_OperationOutputType(output) == TF_FLOAT) return output;
    fprintf(stderr, "The model has no node %s that gives float32.\n", name);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc < 5) {
        fprintf(stderr, "Usage: %s MODEL INPUT_NODE OUTPUT_NODE NUMBER...\n", argv[0]);
        return 2;
    }
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    TF_SessionOptions *options = TF_NewSessionOptions();
    const char *tag = "serve";
    TF_Session *session = TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
    check(status);
    TF_Output input = find(graph, argv[2]), output = find(graph, argv[3]);

    int64_t shape[] = {1, argc - 4};
    TF_Tensor *row = TF_AllocateTensor(TF_FLOAT, shape, 2, shape[1] * sizeof(float)), *result;
    float *numbers = TF_TensorData(row);
    for (int i = 0; i < shape[1]; i++) numbers[i] = strtof(argv[4 + i], NULL);

    TF_SessionRun(session, NULL, &input, &row, 1, &output, &result, 1, NULL, 0, NULL, status);
    check(status);
    const float *found = TF_TensorData(result);
    for (int64_t i = 0; i < TF_TensorElementCount(result); i++) printf("%g\n", found[i]);

    TF_DeleteTensor(result);
    TF_DeleteTensor(row);
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
}
