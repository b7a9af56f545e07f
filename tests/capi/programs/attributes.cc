// The attributes of nodes, and the catalogue of ops.
#include "support.h"

static void show_metadata(TF_Operation *op, const char *name) {
    TF_AttrMetadata found;
    OK(found = TF_OperationGetAttrMetadata(op, name, st));
    printf("%s: list %d of %lld, kind %d", name, found.is_list, (long long)found.list_size, found.type);
    // TensorFlow leaves the last member unset for the kinds that have no size.
    printf(", size %lld\n",
           found.type == TF_ATTR_STRING || found.type == TF_ATTR_SHAPE ? (long long)found.total_size : -1);
}

// A node that takes any attribute whose name starts with an underscore.
struct Carrier {
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *description = describe(graph, "NoOp", "carrier");
    ~Carrier() { TF_DeleteGraph(graph); }

    TF_Operation *done(List<const char *> names) {
        TF_Operation *op = finish(description).oper;
        for (const char *name : names) show_metadata(op, name);
        return op;
    }
};

TEST(numbers_and_types_read_back) {
    Carrier c;
    TF_SetAttrInt(c.description, "_int", -(1LL << 40));
    TF_SetAttrFloat(c.description, "_float", 0.25);
    TF_SetAttrBool(c.description, "_bool", 7);
    TF_SetAttrType(c.description, "_type", TF_HALF);
    TF_SetAttrIntList(c.description, "_ints", List<int64_t>{1, 2, 3}.begin(), 3);
    TF_SetAttrFloatList(c.description, "_floats", List<float>{1.5, 2.5}.begin(), 2);
    TF_SetAttrBoolList(c.description, "_bools", List<unsigned char>{0, 1}.begin(), 2);
    TF_SetAttrTypeList(c.description, "_types", List<TF_DataType>{TF_BOOL, TF_STRING}.begin(), 2);
    OK(TF_SetAttrValueProto(c.description, "_proto", "\x18\x2a", 2, st));
    FAILS(TF_INVALID_ARGUMENT, TF_SetAttrValueProto(c.description, "_junk", "\xff", 1, st));
    TF_Operation *op = c.done({"_int", "_float", "_bool", "_type", "_ints", "_floats", "_bools", "_types", "_proto"});
    int64_t whole[3] = {};
    float real[2];
    unsigned char flags[2];
    TF_DataType types[2];
    OK(TF_OperationGetAttrInt(op, "_int", whole, st)), SHOW(*whole);
    OK(TF_OperationGetAttrFloat(op, "_float", real, st)), SHOW(*real * 100);
    OK(TF_OperationGetAttrBool(op, "_bool", flags, st)), SHOW(*flags);
    OK(TF_OperationGetAttrType(op, "_type", types, st)), SHOW(*types);
    OK(TF_OperationGetAttrIntList(op, "_ints", whole, 2, st)), SHOW(whole[1]), SHOW(whole[2]);
    OK(TF_OperationGetAttrFloatList(op, "_floats", real, 2, st)), SHOW(real[1] * 100);
    OK(TF_OperationGetAttrBoolList(op, "_bools", flags, 2, st)), SHOW(flags[0]), SHOW(flags[1]);
    OK(TF_OperationGetAttrTypeList(op, "_types", types, 2, st)), SHOW(types[1]);
    FAILS(TF_INVALID_ARGUMENT, TF_OperationGetAttrFloat(op, "_int", real, st));
    FAILS(TF_INVALID_ARGUMENT, TF_OperationGetAttrMetadata(op, "absent", st));
    TF_Buffer *buffer = TF_NewBuffer();
    OK(TF_OperationGetAttrValueProto(op, "_proto", buffer, st)), SHOW(contains(buffer, "\x18\x2a"));
    TF_DeleteBuffer(buffer);
}

TEST(strings_and_names_read_back) {
    Carrier c;
    const void *texts[] = {"ab", "", "c\0d"};
    size_t lengths[] = {2, 0, 3};
    TF_SetAttrString(c.description, "_text", "a\0\xff", 3);
    TF_SetAttrStringList(c.description, "_texts", texts, lengths, 3);
    TF_SetAttrFuncName(c.description, "_function", "fn", 2);
    TF_Operation *op = c.done({"_text", "_texts", "_function"});
    char storage[8] = "-------";
    void *found[3];
    OK(TF_OperationGetAttrString(op, "_text", storage, 2, st)), SHOW(!memcmp(storage, "a\0-", 3));
    OK(TF_OperationGetAttrStringList(op, "_texts", found, lengths, 3, storage, 5, st));
    for (int i = 0; i < 3; i++) SHOW((char *)found[i] - storage), SHOW(lengths[i]);
    SHOW(!memcmp(storage, "abc\0d-", 6));
    FAILS(TF_INVALID_ARGUMENT, TF_OperationGetAttrStringList(op, "_texts", found, lengths, 3, storage, 4, st));
    int total = 0;
    for (int i = 0; i < TF_OperationGetNumAttrs(op); i++) {
        char name[16] = {};
        OK(TF_OperationGetAttrName(op, i, name, st));
        OK(TF_OperationGetAttrMetadata(op, name, st));
        total += TF_OperationGetAttrNameLength(op, i);
    }
    SHOW(total), SHOW(TF_OperationGetAttrNameLength(op, 3));
    FAILS(TF_OUT_OF_RANGE, TF_OperationGetAttrName(op, 3, storage, st));
}

TEST(shapes_read_back) {
    Carrier c;
    int64_t dims[] = {2, -1, 3}, storage[4];
    const int64_t *several[] = {dims, nullptr, dims + 2};
    int ranks[] = {2, -1, 1};
    const void *message[] = {"\x12\x02\x08\x07"};
    size_t length = 4;
    TF_SetAttrShape(c.description, "_shape", dims, 3);
    TF_SetAttrShape(c.description, "_unknown", nullptr, -1);
    TF_SetAttrShapeList(c.description, "_shapes", several, ranks, 3);
    OK(TF_SetAttrTensorShapeProto(c.description, "_message", *message, length, st));
    OK(TF_SetAttrTensorShapeProtoList(c.description, "_messages", message, &length, 1, st));
    TF_Operation *op = c.done({"_shape", "_unknown", "_shapes", "_message", "_messages"});
    OK(TF_OperationGetAttrShape(op, "_shape", storage, 3, st)), SHOW(storage[1]), SHOW(storage[2]);
    int64_t *found[3];
    OK(TF_OperationGetAttrShapeList(op, "_shapes", found, ranks, 3, storage, 3, st));
    SHOW(ranks[0]), SHOW(ranks[1]), SHOW(found[0][1]), SHOW(found[2][0]);
    FAILS(TF_INVALID_ARGUMENT, TF_OperationGetAttrShapeList(op, "_shapes", found, ranks, 3, storage, 2, st));
    TF_Buffer *one = TF_NewBuffer(), *listed;
    OK(TF_OperationGetAttrTensorShapeProto(op, "_message", one, st));
    OK(TF_OperationGetAttrTensorShapeProtoList(op, "_messages", &listed, 1, st));
    for (TF_Buffer *buffer : {one, listed}) SHOW(contains(buffer, (const char *)*message)), TF_DeleteBuffer(buffer);
}

TEST(tensors_read_back) {
    Carrier c;
    TF_Tensor *given[] = {strings({2}, {"", "long enough not to be a small one"}), tensor_of(TF_QINT8, {2}, "\x01\xff"),
                          floats({0}, {})},
              *found[3];
    OK(TF_SetAttrTensor(c.description, "_tensor", *given, st));
    OK(TF_SetAttrTensorList(c.description, "_tensors", given, 3, st));
    for (TF_Tensor *tensor : given) TF_DeleteTensor(tensor);
    TF_Operation *op = c.done({"_tensor", "_tensors"});
    OK(TF_OperationGetAttrTensor(op, "_tensor", found, st)), show(*found);
    OK(TF_OperationGetAttrTensorList(op, "_tensors", found, 3, st));
    for (TF_Tensor *tensor : found) show(tensor);
}

TEST(an_empty_list_has_its_declared_kind) {
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *description = describe(graph, "Bucketize", "b", {placeholder(graph, "x")});
    TF_SetAttrFloatList(description, "boundaries", nullptr, 0);
    show_metadata(finish(description).oper, "boundaries");
    TF_DeleteGraph(graph);
}

TEST(a_tensor_comes_from_its_message) {
    TF_Buffer message = {"\x08\x03\x12\x04\x12\x02\x08\x02\x3a\x02\x05\x06", 12, nullptr}, junk = {"\xff", 1, nullptr};
    TF_Tensor *tensor = ints({2}, {0, 0});
    OK(TF_TensorFromProto(&message, tensor, st));
    FAILS(TF_INVALID_ARGUMENT, TF_TensorFromProto(&junk, tensor, st));
    show(tensor);
}

static void show_mention(TF_Buffer *buffer, const char *text) {
    printf("%s: %d\n", text, contains(buffer, text));
    TF_DeleteBuffer(buffer);
}

TEST(ops_and_kernels_are_listed) {
    TF_Graph *graph = TF_NewGraph();
    TF_Buffer *op_def = TF_NewBuffer();
    FAILS(TF_NOT_FOUND, TF_GraphGetOpDef(graph, "NoSuchOp", op_def, st));
    OK(TF_GraphGetOpDef(graph, "MatMul", op_def, st));
    show_mention(op_def, "transpose_a");
    show_mention(TF_GetAllOpList(), "Conv2D");
    OK(show_mention(TF_GetAllRegisteredKernels(st), "Conv2D"));
    OK(show_mention(TF_GetRegisteredKernelsForOp("Neg", st), "CPU"));
    OK(show_mention(TF_GetRegisteredKernelsForOp("NoSuchOp", st), "CPU"));
    OK(SHOW(TF_OpIsStateful("RandomUniform", st))), OK(SHOW(TF_OpIsStateful("Neg", st)));
    FAILS(TF_NOT_FOUND, TF_OpIsStateful("NoSuchOp", st));
    TF_DeleteGraph(graph);
}

TEST(an_api_def_is_amended) {
    TF_Buffer ops = {"\n\x0c\n\x03Neg\x12\x05\n\x01x\x18\x01", 14, nullptr};
    TF_ApiDefMap *map;
    OK(map = TF_NewApiDefMap(&ops, st));
    const char *change =
        "op {\n graph_op_name: \"Neg\"\n in_arg { name: \"x\" rename_to: \"value\" }\n description: <<END\nTwo "
        "\"lines\"\nof text.\nEND\n}\n";
    const char *wrong = "op { graph_op_name: \"Neg\" in_arg { name: \"absent\" } }";
    OK(TF_ApiDefMapPut(map, change, strlen(change), st));
    FAILS(TF_FAILED_PRECONDITION, TF_ApiDefMapPut(map, wrong, strlen(wrong), st));
    TF_Buffer *api;
    OK(api = TF_ApiDefMapGet(map, "Neg", 3, st));
    for (size_t i = 0; i < api->length; i++) printf("%02x", ((const uint8_t *)api->data)[i]);
    puts("");
    OK(SHOW(TF_ApiDefMapGet(map, "Abs", 3, st) == nullptr));
    TF_DeleteBuffer(api), TF_DeleteApiDefMap(map);
}

TEST(a_missing_plugin_is_not_found) {
    FAILS(TF_NOT_FOUND, TF_LoadLibrary("./absent.so", st));
    FAILS(TF_NOT_FOUND, TF_LoadPluggableDeviceLibrary("./absent.so", st));
    FAILS(TF_NOT_FOUND, TF_RegisterFilesystemPlugin("./absent.so", st));
}

OURS(a_library_of_ops_is_told_why_it_cannot_load) {
    FAILS(TF_UNIMPLEMENTED, TF_LoadLibrary("libm.so.6", st));
    MENTIONS("custom ops");
}
