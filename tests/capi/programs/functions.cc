// Functions and loops in graphs.
#include "support.h"

TEST(a_function_survives_its_message_and_becomes_an_op) {
    TF_Function *made = square_function("square"), *function, *listed[2];
    OK(TF_FunctionSetAttrValueProto(made, "note", "\x18\x2a", 2, st));
    TF_Buffer *message = TF_NewBuffer(), *note = TF_NewBuffer();
    OK(TF_FunctionToFunctionDef(made, message, st));
    OK(function = TF_FunctionImportFunctionDef(message->data, message->length, st));
    FAILS(TF_INVALID_ARGUMENT, TF_FunctionImportFunctionDef("\xff", 1, st));
    FAILS(TF_INVALID_ARGUMENT, TF_FunctionGetAttrValueProto(function, "absent", note, st));
    OK(TF_FunctionGetAttrValueProto(function, "note", note, st));
    SHOW(contains(note, "\x18\x2a")), SHOW(contains(message, "y_0:z:0"));
    TF_Graph *graph = TF_NewGraph();
    for (int i = 0; i < 2; i++) OK(TF_GraphCopyFunction(graph, function, nullptr, st));
    TF_DeleteFunction(made), TF_DeleteFunction(function);
    SHOW(TF_GraphNumFunctions(graph)), SHOW(TF_GraphGetFunctions(graph, listed, 2, st)),
        SHOW_TEXT(TF_FunctionName(*listed));
    TF_Output x = placeholder(graph, "x"), y = node(graph, "square", "call", {x});
    SHOW_TEXT(TF_OperationOpType(y.oper));
    evaluate(graph, y, {x}, {floats({2}, {3, 4})});
    TF_DeleteFunction(*listed), TF_DeleteBuffer(message), TF_DeleteBuffer(note), TF_DeleteGraph(graph);
}

TEST(a_function_takes_the_names_it_is_given) {
    TF_Graph *body = TF_NewGraph(), *graph = TF_NewGraph();
    TF_Output inputs[] = {placeholder(body, "v", TF_RESOURCE), placeholder(body, "x")},
              y = node(body, "Neg", "y", {inputs[1]}), wrong = {y.oper, 3};
    const TF_Operation *ops[] = {assign(body, "set", inputs[0], y).oper, y.oper};
    const char *result = "result", *effect = "effect";
    TF_Function *function;
    FAILS(TF_OUT_OF_RANGE,
          TF_GraphToFunction(body, "f", false, 2, ops, 2, inputs, 1, &wrong, nullptr, nullptr, nullptr, st));
    FAILS(TF_INVALID_ARGUMENT,
          TF_GraphToFunction(body, "f", false, 0, nullptr, 2, inputs, 1, &y, nullptr, nullptr, nullptr, st));
    OK(function = TF_GraphToFunctionWithControlOutputs(body, "f", true, 2, ops, 2, inputs, 1, &y, &result, 1, ops,
                                                       &effect, nullptr, "Stores -x.", st));
    size_t length;
    char *text = TF_FunctionDebugString(function, &length);
    SHOW(strlen(text) == length), SHOW(!strncmp(TF_FunctionName(function), "f_", 2));
    TF_Buffer *message = TF_NewBuffer();
    OK(TF_FunctionToFunctionDef(function, message, st));
    for (const char *part : {"result", "effect", "Stores -x."}) SHOW(contains(message, part));
    OK(TF_GraphCopyFunction(graph, function, nullptr, st));
    TF_Output v = variable(graph, "v"),
              call = node(graph, TF_FunctionName(function), "call", {v, constant(graph, "c", floats({}, {2}))}),
              value = read(graph, "read", v);
    TF_Session *session = new_session(graph);
    show(run(session, call)), show(run(session, value));
    free(text), TF_DeleteBuffer(message), TF_DeleteFunction(function);
    TF_DeleteSession(session, st), TF_DeleteGraph(body), TF_DeleteGraph(graph);
}

TEST(a_placeholder_attribute_is_set_by_the_call) {
    TF_Graph *body = TF_NewGraph(), *graph = TF_NewGraph();
    TF_Output x = placeholder(body, "x");
    TF_OperationDescription *description = describe(body, "LeakyRelu", "y", {x});
    TF_SetAttrPlaceholder(description, "alpha", "slope");
    TF_Output y = finish(description);
    TF_Function *function;
    OK(function = TF_GraphToFunction(body, "leaky", false, -1, nullptr, 1, &x, 1, &y, nullptr, nullptr, nullptr, st));
    OK(TF_GraphCopyFunction(graph, function, nullptr, st));
    description = describe(graph, "leaky", "call", {constant(graph, "c", floats({}, {-8}))});
    TF_SetAttrFloat(description, "slope", 0.5);
    evaluate(graph, finish(description));
    TF_DeleteFunction(function), TF_DeleteGraph(body), TF_DeleteGraph(graph);
}

TEST(a_function_keeps_its_first_gradient) {
    TF_Function *f = square_function("f"), *g = square_function("g"), *h = square_function("h");
    TF_Graph *graph = TF_NewGraph();
    OK(TF_GraphCopyFunction(graph, f, g, st));
    FAILS(TF_INVALID_ARGUMENT, TF_GraphCopyFunction(graph, f, h, st));
    TF_DeleteFunction(f), TF_DeleteFunction(g), TF_DeleteFunction(h), TF_DeleteGraph(graph);
}

// Doubles the second variable while the first, which counts up, is below 3.
static void fill_in(TF_WhileParams *loop, const char *name) {
    TF_Graph *cond = loop->cond_graph, *body = loop->body_graph;
    loop->cond_output = node(cond, "Less", "less", {loop->cond_inputs[0], constant(cond, "limit", ints({}, {3}))});
    loop->body_outputs[0] = node(body, "Add", "next", {loop->body_inputs[0], constant(body, "one", ints({}, {1}))});
    loop->body_outputs[1] = node(body, "Mul", "twice", {loop->body_inputs[1], constant(body, "two", floats({}, {2}))});
    loop->name = name;
}

TEST(a_loop_runs) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output starts[] = {placeholder(graph, "i", TF_INT32), placeholder(graph, "x")}, ends[2];
    TF_WhileParams loop = TF_NewWhile(graph, starts, 2, st);
    SHOW(loop.ninputs), SHOW(TF_OperationOutputType(loop.body_inputs[1]));
    fill_in(&loop, "loop");
    OK(TF_FinishWhile(&loop, st, ends));
    SHOW_TEXT(TF_OperationName(ends[1].oper)), SHOW_TEXT(TF_OperationOpType(named(graph, "loop/Merge").oper));
    for (TF_Output end : ends) evaluate(graph, end, {starts[0], starts[1]}, {ints({}, {0}), floats({2}, {5, 6})});
    TF_DeleteGraph(graph);
}

// The gradient that TensorFlow builds does not run.
OURS(a_loop_has_a_gradient) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x"), y, gradient;
    TF_WhileParams loop = TF_NewWhile(graph, &x, 1, st);
    loop.cond_output = node(loop.cond_graph, "Less", "less",
                            {*loop.cond_inputs, constant(loop.cond_graph, "limit", floats({}, {10}))});
    *loop.body_outputs =
        node(loop.body_graph, "Mul", "next", {*loop.body_inputs, constant(loop.body_graph, "step", floats({}, {3}))});
    loop.name = "loop";
    OK(TF_FinishWhile(&loop, st, &y));
    OK(TF_AddGradients(graph, &y, 1, &x, 1, nullptr, st, &gradient));
    TF_Session *session = new_session(graph);
    CHECK(first_float(run(session, gradient, {x}, {floats({}, {2})})) == 9);
    TF_DeleteSession(session, st), TF_DeleteGraph(graph);
}

TEST(loops_nest_and_go_into_functions) {
    TF_Graph *body = TF_NewGraph(), *graph = TF_NewGraph();
    TF_Output starts[] = {constant(body, "zero", ints({}, {0})), placeholder(body, "x")}, ends[2];
    TF_WhileParams outer = TF_NewWhile(body, starts, 2, st);
    fill_in(&outer, "outer");
    TF_Output inner_starts[] = {constant(outer.body_graph, "zero", ints({}, {0})), outer.body_inputs[1]};
    TF_WhileParams inner = TF_NewWhile(outer.body_graph, inner_starts, 2, st);
    fill_in(&inner, "inner");
    OK(TF_FinishWhile(&inner, st, ends));
    outer.body_outputs[1] = ends[1];
    OK(TF_FinishWhile(&outer, st, ends));
    TF_Function *function;
    OK(function = TF_GraphToFunction(body, "f", false, -1, nullptr, 1, starts + 1, 1, ends + 1, nullptr, nullptr,
                                     nullptr, st));
    OK(TF_GraphCopyFunction(graph, function, nullptr, st));
    evaluate(graph, node(graph, "f", "call", {constant(graph, "c", floats({}, {1}))}));
    TF_DeleteFunction(function), TF_DeleteGraph(body), TF_DeleteGraph(graph);
}

TEST(an_unfinished_loop_is_refused) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output starts[] = {placeholder(graph, "i", TF_INT32), placeholder(graph, "x")}, ends[2];
    FAILS(TF_INVALID_ARGUMENT, TF_NewWhile(graph, starts, 0, st));
    for (int fault = 0; fault < 4; fault++) {
        TF_WhileParams loop = TF_NewWhile(graph, starts, 2, st);
        fill_in(&loop, fault ? "loop" : nullptr);
        if (fault == 1) loop.cond_output = {nullptr, -1};
        if (fault == 2) loop.body_outputs[1] = {nullptr, -1};
        if (fault == 3) loop.cond_output = loop.cond_inputs[0];
        FAILS(TF_INVALID_ARGUMENT, TF_FinishWhile(&loop, st, ends));
    }
    TF_WhileParams loop = TF_NewWhile(graph, starts, 2, st);
    TF_AbortWhile(&loop);
    TF_DeleteGraph(graph);
}

TEST(a_while_op_takes_another_input) {
    TF_Graph *graph = TF_NewGraph(), *cond = TF_NewGraph();
    TF_Output x = placeholder(cond, "x"),
              less = node(cond, "Less", "less", {x, constant(cond, "limit", floats({}, {100}))});
    TF_Function *functions[] = {square_function("body"), TF_GraphToFunction(cond, "cond", false, -1, nullptr, 1, &x, 1,
                                                                            &less, nullptr, nullptr, nullptr, st)};
    for (TF_Function *function : functions)
        OK(TF_GraphCopyFunction(graph, function, nullptr, st)), TF_DeleteFunction(function);
    TF_Output two = constant(graph, "two", floats({}, {2}));
    TF_OperationDescription *description = describe(graph, "While", "loop");
    TF_AddInputList(description, &two, 1);
    TF_SetAttrFuncName(description, "cond", "cond", 4);
    TF_SetAttrFuncName(description, "body", "body", 4);
    TF_Output loop = finish(description);
    evaluate(graph, loop);
    TF_Buffer two_floats = {"\n\x04\x32\x02\x01\x01", 6, nullptr};
    OK(TF_SetAttr(graph, loop.oper, "T", &two_floats, st));
    OK(TF_AddWhileInputHack(graph, two, loop.oper, st));
    SHOW(TF_OperationNumInputs(loop.oper)), SHOW(TF_OperationNumOutputs(loop.oper));
    TF_DeleteGraph(graph), TF_DeleteGraph(cond);
}
