// Building graphs, looking into them, changing them and importing them.
#include "support.h"

static void show(TF_Operation *op) {
    printf("%s: %s on '%s' with %d outputs <-", TF_OperationName(op), TF_OperationOpType(op), TF_OperationDevice(op),
           TF_OperationNumOutputs(op));
    for (int i = 0; i < TF_OperationNumInputs(op); i++) {
        TF_Output source = TF_OperationInput({op, i});
        printf(" %s:%d of %d", TF_OperationName(source.oper), source.index, TF_OperationInputType({op, i}));
    }
    TF_Operation *controls[4];
    int count = TF_OperationGetControlInputs(op, controls, 4);
    CHECK(count == TF_OperationNumControlInputs(op));
    for (int i = 0; i < count; i++) printf(" ^%s", TF_OperationName(controls[i]));
    puts("");
}

static int count_ops(TF_Graph *graph) {
    int count = 0;
    for (size_t position = 0; TF_GraphNextOperation(graph, &position);) count++;
    return count;
}

TEST(an_op_knows_its_neighbours) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x", TF_INT32), two = constant(graph, "two", ints({}, {2})), pair[] = {x, two};
    TF_Output before = node(graph, "NoOp", "before");
    TF_OperationDescription *description = TF_NewOperationLocked(graph, "AddN", "sum");
    TF_AddInputList(description, pair, 2);
    TF_AddControlInput(description, before.oper);
    TF_SetDevice(description, "/cpu:0");
    TF_ColocateWith(description, x.oper);
    TF_Operation *sum, *op;
    OK(sum = TF_FinishOperationLocked(description, st));
    for (size_t position = 0; (op = TF_GraphNextOperation(graph, &position));) show(op);
    SHOW(TF_OperationOutputType({sum, 0})), SHOW(TF_OperationGetAttrMetadata(sum, "_class", st).total_size);
    SHOW(TF_OperationInputListLength(sum, "inputs", st)), SHOW(TF_OperationOutputListLength(sum, "sum", st));
    FAILS(TF_INVALID_ARGUMENT, SHOW(TF_OperationInputListLength(sum, "sum", st)));
    TF_Output inputs[2] = {};
    TF_OperationAllInputs(sum, inputs, 1);
    SHOW(inputs[0].oper == x.oper && !inputs[1].oper);
    TF_Input consumer;
    SHOW(TF_OperationOutputNumConsumers(two)), SHOW(TF_OperationOutputConsumers(two, &consumer, 1));
    SHOW(consumer.oper == sum), SHOW(consumer.index), SHOW(TF_OperationOutputConsumers(two, nullptr, 0));
    SHOW(TF_OperationNumControlOutputs(before.oper)), SHOW(TF_OperationGetControlOutputs(before.oper, &op, 1));
    SHOW(op == sum), SHOW(TF_GraphOperationByName(graph, "absent") == nullptr);
    evaluate(graph, {sum, 0}, {x}, {ints({}, {3})});
    TF_DeleteGraph(graph);
}

TEST(a_refused_op_leaves_no_trace) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output two = constant(graph, "two", floats({2}, {1, 2})),
              three = constant(graph, "three", floats({3}, {1, 2, 3}));
    TF_Output whole = constant(graph, "whole", ints({2}, {1, 2}));
    for (TF_OperationDescription *wrong : {
             describe(graph, "NoSuchOp", "a"),
             describe(graph, "NoOp", "two"),
             describe(graph, "Placeholder", "a"),
             describe(graph, "AddV2", "a", {two}),
             describe(graph, "AddV2", "a", {two, three}),
             describe(graph, "AddV2", "a", {two, whole}),
             describe(graph, "Neg", "a", {{two.oper, 1}}),
             describe(graph, "Sigmoid", "a", {whole}),
         })
        FAILS(TF_INVALID_ARGUMENT, SHOW(TF_FinishOperation(wrong, st) == nullptr));
    SHOW(count_ops(graph));
    TF_DeleteGraph(graph);
}

OURS(what_tensorflow_lets_pass_or_dies_of_is_refused) {
    TF_Graph *graph = TF_NewGraph(), *other = TF_NewGraph();
    TF_Output foreign = placeholder(other, "x");
    placeholder(graph, "x");
    FAILS(TF_INVALID_ARGUMENT, TF_FinishOperation(describe(graph, "Neg", "a", {foreign}), st));
    FAILS(TF_INVALID_ARGUMENT, TF_FinishOperation(describe(graph, "NoOp", "x:0"), st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphGetTensorNumDims(graph, {nullptr, 0}, st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphVersions(nullptr, nullptr, st));
    MENTIONS("graph");
    FAILS(TF_UNIMPLEMENTED, TF_FinishOperation(describe(graph, "TPUOrdinalSelector", "a"), st));
    MENTIONS("TPUOrdinalSelector");
    TF_DeleteGraph(graph), TF_DeleteGraph(other);
}

TEST(a_new_node_may_have_a_name_that_an_import_refuses) {
    TF_Graph *graph = TF_NewGraph(), *other = TF_NewGraph();
    for (const char *name : {"a b", "list(int),int", "const/0/[1 2]", "const/1/", "_own"})
        placeholder(graph, name), SHOW_TEXT(TF_OperationName(named(graph, name).oper));
    TF_Buffer *graph_def = TF_NewBuffer();
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    OK(TF_GraphToGraphDef(graph, graph_def, st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphImportGraphDef(other, graph_def, options, st));
    TF_DeleteImportGraphDefOptions(options), TF_DeleteBuffer(graph_def), TF_DeleteGraph(graph), TF_DeleteGraph(other);
}

TEST(ABI_16_an_op_keeps_its_address_and_its_strings) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), last = x;
    const char *name = TF_OperationName(x.oper), *type = TF_OperationOpType(x.oper);
    char numbered[16];
    for (int i = 0; i < 100; i++)
        snprintf(numbered, sizeof numbered, "neg%d", i), last = node(graph, "Neg", numbered, {last});
    TF_AddOperationControlInput(graph, x.oper, node(graph, "NoOp", "first").oper);
    SHOW(named(graph, "x").oper == x.oper), SHOW(TF_OperationInput({named(graph, "neg0").oper, 0}).oper == x.oper);
    SHOW_TEXT(name), SHOW_TEXT(type);
    TF_DeleteGraph(graph);
}

TEST(shapes_only_gain_knowledge) {
    TF_Graph *graph = TF_NewGraph();
    TF_SetRequireShapeInferenceFns(graph, false);
    TF_Output x = placeholder(graph, "x");
    show_shape(graph, x);
    for (List<int64_t> dims : {List<int64_t>{2, -1}, {2, 3}, {-1, -1}})
        OK(TF_GraphSetTensorShape(graph, x, dims.begin(), 2, st)), show_shape(graph, x);
    int64_t dims[] = {2, 5};
    OK(TF_GraphSetTensorShape(graph, x, nullptr, -1, st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphSetTensorShape(graph, x, dims, 2, st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphGetTensorShape(graph, x, dims, 1, st));
    show_shape(graph, node(graph, "Neg", "neg", {x}));
    TF_DeleteGraph(graph);
}

TEST(an_imported_node_has_the_shapes_that_were_stored_with_it) {
    TF_Graph *graph = TF_NewGraph(), *copy = TF_NewGraph();
    TF_OperationDescription *description = describe(graph, "Neg", "y", {placeholder(graph, "x")});
    const int64_t dims[] = {-1, 7}, *shapes[] = {dims};
    TF_SetAttrShapeList(description, "_output_shapes", shapes, List<int>{2}.begin(), 1);
    finish(description);
    TF_Buffer *graph_def = TF_NewBuffer();
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    OK(TF_GraphToGraphDef(graph, graph_def, st)), OK(TF_GraphImportGraphDef(copy, graph_def, options, st));
    show_shape(copy, named(copy, "y"));
    TF_DeleteImportGraphDefOptions(options), TF_DeleteBuffer(graph_def), TF_DeleteGraph(graph), TF_DeleteGraph(copy);
}

TEST(a_handle_tells_what_it_holds) {
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *description = describe(graph, "VarHandleOp", "v");
    TF_SetAttrType(description, "dtype", TF_FLOAT);
    TF_SetAttrShape(description, "shape", List<int64_t>{4, 5}.begin(), 2);
    TF_Buffer *held = TF_GetHandleShapeAndType(graph, finish(description));
    TF_Output fed = placeholder(graph, "fed", TF_RESOURCE);
    SHOW(TF_GetHandleShapeAndType(graph, fed) == nullptr);
    OK(TF_SetHandleShapeAndType(graph, fed, held->data, held->length, st));
    show_shape(graph, read(graph, "read", fed));
    TF_DeleteBuffer(held), TF_DeleteGraph(graph);
}

TEST(a_reference_has_a_type_of_its_own) {
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *description = describe(graph, "VariableV2", "v");
    TF_SetAttrType(description, "dtype", TF_FLOAT);
    TF_SetAttrShape(description, "shape", nullptr, 0);
    TF_Output v = finish(description), set = node(graph, "Assign", "set", {v, constant(graph, "c", floats({}, {4}))});
    SHOW(TF_OperationOutputType(v));
    show(set.oper);
    evaluate(graph, set);
    TF_DeleteGraph(graph);
}

TEST(constants_are_evaluated) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output c = constant(graph, "c", floats({2}, {1, 2})), x = placeholder(graph, "x");
    TF_Output many = node(graph, "Fill", "many",
                          {constant(graph, "size", ints({1}, {100})), constant(graph, "one", floats({}, {1}))});
    for (TF_Output output : {c, node(graph, "Mul", "square", {c, c}), node(graph, "Neg", "long", {many}),
                             node(graph, "Mul", "open", {c, x})}) {
        TF_Tensor *value = nullptr;
        OK(SHOW(TF_TryEvaluateConstant(graph, output, &value, st)));
        if (value) show(value);
    }
    TF_DeleteGraph(graph);
}

TEST(an_op_can_be_changed) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output a = constant(graph, "a", floats({1, 2}, {1, 2})), b = constant(graph, "b", floats({1, 2}, {3, 4}));
    TF_Output column = constant(graph, "column", floats({2, 1}, {1, 1})),
              y = node(graph, "LeakyRelu", "y", {node(graph, "Neg", "neg", {a})});
    TF_Operation *neg = named(graph, "neg").oper;
    OK(TF_UpdateEdge(graph, b, {neg, 0}, st));
    FAILS(TF_INVALID_ARGUMENT, TF_UpdateEdge(graph, column, {neg, 0}, st));
    FAILS(TF_OUT_OF_RANGE, TF_UpdateEdge(graph, b, {neg, 1}, st));
    TF_AddOperationControlInput(graph, neg, a.oper);
    TF_SetRequestedDevice(graph, neg, "/device:CPU:0");
    show(neg);
    TF_RemoveAllControlInputs(graph, neg);
    show(neg);
    TF_Buffer half = {"\x25\0\0\0\x3f", 5, nullptr}, product = {"\x08\x03", 2, nullptr}, *node_def = TF_NewBuffer();
    OK(TF_SetAttr(graph, y.oper, "alpha", &half, st));
    OK(TF_SetAttr(graph, y.oper, "_note", &half, st));
    SHOW(TF_OperationGetNumAttrs(y.oper));
    OK(TF_ClearAttr(graph, y.oper, "_note", st));
    SHOW(TF_OperationGetNumAttrs(y.oper));
    evaluate(graph, y);
    TF_SetFullType(graph, neg, &product);
    OK(TF_OperationToNodeDef(neg, node_def, st));
    SHOW(contains(node_def, "\x3a\x02\x08\x03"));
    TF_DeleteBuffer(node_def), TF_DeleteGraph(graph);
}

TEST(ABI_7_an_output_buffer_must_be_empty) {
    TF_Graph *graph = TF_NewGraph();
    TF_Buffer *buffer = TF_NewBuffer();
    OK(TF_GraphVersions(graph, buffer, st));
    SHOW(buffer->length > 0);
    FAILS(TF_INVALID_ARGUMENT, TF_GraphToGraphDef(graph, buffer, st));
    TF_DeleteBuffer(buffer), TF_DeleteGraph(graph);
}

// y = x + c, after `first`.
static TF_Buffer *sum_graph_def() {
    TF_Graph *graph = TF_NewGraph();
    TF_Operation *first = node(graph, "NoOp", "first").oper;
    TF_OperationDescription *description =
        describe(graph, "AddV2", "y", {placeholder(graph, "x"), constant(graph, "c", floats({}, {10}))});
    TF_AddControlInput(description, first);
    finish(description);
    TF_Buffer *buffer = TF_NewBuffer();
    OK(TF_GraphToGraphDef(graph, buffer, st));
    size_t length;
    const char *text = TF_GraphDebugString(graph, &length);
    CHECK(strlen(text) == length && strstr(text, "op: \"AddV2\""));
    free((void *)text);
    TF_DeleteGraph(graph);
    return buffer;
}

TEST(an_import_maps_and_returns) {
    TF_Buffer *graph_def = sum_graph_def();
    TF_Graph *graph = TF_NewGraph();
    TF_Output five = constant(graph, "five", floats({}, {5}));
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetPrefix(options, "p");
    TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
    TF_ImportGraphDefOptionsSetValidateColocationConstraints(options, false);
    TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, five);
    TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, five);
    TF_ImportGraphDefOptionsRemapControlDependency(options, "first", node(graph, "NoOp", "instead").oper);
    TF_ImportGraphDefOptionsAddControlDependency(options, node(graph, "NoOp", "always").oper);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
    TF_ImportGraphDefOptionsAddReturnOperation(options, "c");
    SHOW(TF_ImportGraphDefOptionsNumReturnOutputs(options)), SHOW(TF_ImportGraphDefOptionsNumReturnOperations(options));
    TF_ImportGraphDefResults *results;
    OK(results = TF_GraphImportGraphDefWithResults(graph, graph_def, options, st));
    int count, *indices;
    TF_Output *outputs;
    TF_Operation **ops;
    const char **names;
    TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
    for (int i = 0; i < count; i++) show(outputs[i].oper);
    TF_ImportGraphDefResultsReturnOperations(results, &count, &ops);
    for (int i = 0; i < count; i++) show(ops[i]);
    TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
    for (int i = 0; i < count; i++) printf("unused %s:%d\n", names[i], indices[i]);
    evaluate(graph, outputs[0]);
    TF_DeleteImportGraphDefResults(results), TF_DeleteImportGraphDefOptions(options);
    TF_DeleteBuffer(graph_def), TF_DeleteGraph(graph);
}

TEST(an_import_renames_only_on_request) {
    TF_Buffer *graph_def = sum_graph_def(), junk = {"\xff\xff", 2, nullptr},
              unknown = {"\n\x09\n\x01q\x12\x04Nope", 11, nullptr};
    TF_Graph *graph = TF_NewGraph();
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    OK(TF_GraphImportGraphDef(graph, graph_def, options, st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphImportGraphDef(graph, graph_def, options, st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphImportGraphDef(graph, &junk, options, st));
    FAILS(TF_NOT_FOUND, TF_GraphImportGraphDef(graph, &unknown, options, st));
    SHOW(count_ops(graph));
    TF_Output y;
    TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
    TF_ImportGraphDefOptionsSetUniquifyNames(options, true);
    FAILS(TF_INVALID_ARGUMENT, TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, &y, 0, st));
    OK(TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, &y, 1, st));
    show(y.oper);
    TF_ImportGraphDefOptionsSetPrefix(options, "c");
    TF_ImportGraphDefOptionsSetUniquifyPrefix(options, true);
    TF_ImportGraphDefOptionsSetDefaultDevice(options, "as written");
    OK(TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, &y, 1, st));
    show(y.oper), SHOW_TEXT(TF_OperationDevice(y.oper)), SHOW_TEXT(TF_OperationDevice(named(graph, "y").oper));
    TF_DeleteImportGraphDefOptions(options), TF_DeleteBuffer(graph_def), TF_DeleteGraph(graph);
}

OURS(an_op_that_we_lack_fails_only_the_runs_that_need_it) {
    const char *text =
        "node { name: 'tpu' op: 'TPUOrdinalSelector' }"
        "node { name: 'neg' op: 'Neg' input: 'tpu' attr { key: 'T' value { type: DT_INT32 } } }"
        "node { name: 'fine' op: 'NoOp' }";
    TF_Buffer graph_def = {text, strlen(text), nullptr};
    TF_Graph *graph = TF_NewGraph();
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    FAILS(TF_UNIMPLEMENTED, TF_GraphImportGraphDefWithResultsNoSerialization(graph, &graph_def, options, st));
    OK(TF_GraphImportGraphDef(graph, &graph_def, options, st));
    TF_Output tpu = named(graph, "tpu"), neg = named(graph, "neg");
    CHECK(TF_OperationNumOutputs(tpu.oper) == 1 && TF_GraphGetTensorNumDims(graph, tpu, st) == -1);
    TF_Session *session = new_session(graph);
    OK(run(session, {named(graph, "fine").oper, -1}));
    FAILS(TF_UNIMPLEMENTED, run(session, neg));
    MENTIONS("TPUOrdinalSelector");
    OK(TF_DeleteTensor(run(session, neg, {tpu}, {ints({}, {1})})));
    TF_DeleteSession(session, st), TF_DeleteImportGraphDefOptions(options), TF_DeleteGraph(graph);
}

TEST(gradients_get_a_prefix_of_their_own) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), y = node(graph, "Square", "y", {x}), lone = placeholder(graph, "lone");
    TF_Output seed = constant(graph, "seed", floats({2}, {1, 10})), found[3];
    OK(TF_AddGradients(graph, &y, 1, &x, 1, nullptr, st, found));
    OK(TF_AddGradients(graph, &y, 1, &x, 1, &seed, st, found + 1));
    OK(TF_AddGradientsWithPrefix(graph, "own", &x, 1, &x, 1, nullptr, st, found + 2));
    for (TF_Output gradient : found) {
        const char *name = TF_OperationName(gradient.oper);
        printf("%.*s\n", (int)strcspn(name, "/"), name);
        evaluate(graph, gradient, {x}, {floats({2}, {3, 4})});
    }
    FAILS(TF_INVALID_ARGUMENT, TF_AddGradientsWithPrefix(graph, "own", &y, 1, &x, 1, nullptr, st, found));
    FAILS(TF_INVALID_ARGUMENT, TF_AddGradients(graph, &y, 1, &lone, 1, nullptr, st, found));
    TF_Output same = node(graph, "Identity", "same", {x});
    OK(TF_AddGradientsWithPrefix(graph, "Gradients", &same, 1, &x, 1, &lone, st, found));
    evaluate(graph, *found, {lone}, {floats({}, {5})});
    TF_DeleteGraph(graph);
}

TEST(a_stopped_gradient_has_no_operation) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output xs[] = {placeholder(graph, "stopped"), placeholder(graph, "free")}, found[2];
    TF_Output y = node(graph, "Mul", "y", {node(graph, "StopGradient", "stop", {xs[0]}), xs[1]});
    OK(TF_AddGradients(graph, &y, 1, xs, 2, nullptr, st, found));
    SHOW(found[0].oper == nullptr), SHOW(found[0].index);
    evaluate(graph, found[1], {xs[0], xs[1]}, {floats({}, {2}), floats({}, {3})});
    TF_DeleteGraph(graph);
}

TEST(the_gradient_of_a_lookup_is_dense) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = constant(graph, "x", floats({3}, {1, 2, 3})), gradient;
    TF_Output y = node(graph, "GatherV2", "y",
                       {x, constant(graph, "at", ints({3}, {2, 0, 2})), constant(graph, "axis", ints({}, {0}))});
    OK(TF_AddGradients(graph, &y, 1, &x, 1, nullptr, st, &gradient));
    evaluate(graph, gradient);
    TF_DeleteGraph(graph);
}
