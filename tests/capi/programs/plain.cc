// Statuses, buffers, strings, tensors, the clock and threads. None of it may start Python.
#include <dlfcn.h>
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

static int calls;
static void count_call(void *data, size_t length, void *argument) {
    calls++;
    printf("deallocated %zu bytes with argument %d\n", length, argument == &calls);
}

TEST(ABI_4_the_version_is_only_a_number) {
    int major, minor, patch, end = 0;
    SHOW(sscanf(TF_Version(), "%d.%d.%d%n", &major, &minor, &patch, &end));
    SHOW(major * 100 + minor);
    SHOW(TF_Version()[end]);
}

TEST(ABI_6_layouts_and_numbers) {
    SHOW(sizeof(TF_Output)), SHOW(sizeof(TF_Input)), SHOW(sizeof(TF_Buffer)), SHOW(sizeof(TF_TString));
    SHOW(sizeof(TF_AttrMetadata)), SHOW(offsetof(TF_AttrMetadata, type)), SHOW(offsetof(TF_AttrMetadata, total_size));
    SHOW(sizeof(TF_WhileParams)), SHOW(offsetof(TF_WhileParams, cond_output)), SHOW(offsetof(TF_WhileParams, name));
    SHOW(sizeof(TFE_CustomDevice)), SHOW(sizeof(TFE_CustomDeviceTensorHandle)), SHOW(sizeof(TFE_CancelCallback));
    SHOW(sizeof(TF_FileStatistics)), SHOW(sizeof(TF_ThreadOptions));
    SHOW(TF_UNAUTHENTICATED), SHOW(TF_DATA_LOSS), SHOW(TF_COMPLEX), SHOW(TF_HALF), SHOW(TF_UINT64), SHOW(TF_UINT2);
    SHOW(TF_ATTR_PLACEHOLDER), SHOW(TF_ATTR_FUNC), SHOW(TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32);
}

TEST(ABI_15_an_ok_status_has_no_message) {
    TF_SetStatus(st, TF_ABORTED, "stop");
    SHOW(TF_GetCode(st)), SHOW_TEXT(TF_Message(st));
    TF_SetStatus(st, TF_INTERNAL, TF_Message(st));
    SHOW(TF_GetCode(st)), SHOW_TEXT(TF_Message(st));
    TF_SetStatus(st, TF_OK, "dropped");
    SHOW(TF_GetCode(st)), SHOW_TEXT(TF_Message(st));
}

TEST(payloads_belong_to_one_error) {
    auto visit = [](const char *key, const char *value, void *mark) {
        printf("%s: %s = %s\n", (char *)mark, key, value);
    };
    TF_SetPayload(st, "key", "lost");
    TF_ForEachPayload(st, visit, (void *)"ok");
    TF_SetStatus(st, TF_ABORTED, "stop");
    TF_SetPayload(st, "key", "old");
    TF_SetPayload(st, "key", "new");
    TF_ForEachPayload(st, visit, (void *)"first");
    TF_SetStatus(st, TF_INTERNAL, "again");
    TF_ForEachPayload(st, visit, (void *)"second");
}

TEST(every_error_number_has_its_code) {
    for (int number = 0; number < 134; number++) {
        TF_SetStatusFromIOError(st, number, "file");
        printf("%d: %d\n", number, TF_GetCode(st));
    }
    TF_SetStatusFromIOError(st, ENOENT, "file");
    SHOW_TEXT(TF_Message(st));
}

TEST(ABI_7_a_buffer_calls_its_deallocator) {
    TF_Buffer *buffer = TF_NewBuffer();
    SHOW(buffer->data || buffer->length || buffer->data_deallocator);
    *buffer = {"abc", 3, [](void *data, size_t length) { printf("freed %.*s\n", (int)length, (char *)data); }};
    SHOW(TF_GetBuffer(buffer).length);
    TF_DeleteBuffer(buffer);
    char text[] = "xyz";
    buffer = TF_NewBufferFromString(text, 3);
    text[0] = 0;
    SHOW(contains(buffer, "xyz"));
    TF_DeleteBuffer(buffer);
}

static void show(const TF_TString *text) {
    printf("kind %d, room %zu, '%.*s'\n", TF_StringGetType(text), TF_StringGetCapacity(text),
           (int)TF_StringGetSize(text), TF_StringGetDataPointer(text));
}

TEST(ABI_8_all_four_kinds_of_string_are_read) {
    struct {
        TF_TString text;
        char bytes[8];
    } held = {{}, "offset"};
    TF_TString text;
    TF_StringInit(&text), show(&text);
    TF_StringCopy(&text, "just twenty-two bytes.", 22), show(&text);
    TF_StringCopy(&text, "and now twenty-three...", 23), show(&text);
    TF_StringAssignView(&text, "a view", 6), show(&text);
    TF_StringDealloc(&text);
    held.text.u.offset = {6 << 2 | TF_TSTR_OFFSET, sizeof(TF_TString), 0};
    show(&held.text);
}

TEST(ABI_9_inline_code_grows_and_frees_the_librarys_strings) {
    TF_TString text, other;
    TF_StringInit(&text), TF_StringInit(&other);
    TF_StringCopy(&text, "bytes that come from malloc", 27);
    for (int i = 0; i < 3; i++) TF_TString_AppendN(&text, ", and more", 10);
    TF_TString_Resize(&text, 60, '!');
    TF_TString_Assign(&other, &text);
    TF_TString_GetMutableDataPointer(&other)[0] = 'B';
    TF_TString_Append(&other, &text);
    TF_TString_Move(&text, &other);
    SHOW_TEXT(TF_TString_GetDataPointer(&text)), SHOW(TF_TString_GetSize(&other));
    TF_TString_Resize(&text, 4, 0);
    SHOW_TEXT(TF_TString_GetDataPointer(&text)), SHOW(TF_TString_GetType(&text));
    TF_TString_Reserve(&text, 100);
    SHOW(TF_TString_GetCapacity(&text) >= 100);
    TF_StringAssignView(&text, "view", 4);
    SHOW(text.u.view.owner_ref == nullptr);
    TStringOwnerCApi owner = {[](TStringOwnerCApi *) { puts("ref"); },
                              [](TStringOwnerCApi *) { return puts("unref") > 0; }, nullptr};
    TF_TString_AssignViewWithOwner(&text, "owned", 5, &owner);
    TF_StringDealloc(&text);
}

alignas(64) static float memory[32];

TEST(ABI_11_aligned_memory_is_shared) {
    int64_t dims[] = {2, 3};
    TF_Tensor *tensor = TF_NewTensor(TF_FLOAT, dims, 2, memory, 24, count_call, &calls);
    SHOW(TF_TensorData(tensor) == memory), SHOW(TF_TensorIsAligned(tensor)), SHOW(TF_TensorDefaultAlignment());
    SHOW(TF_TensorMaybeMove(tensor) != nullptr);
    TF_DeleteTensor(tensor);
}

TEST(ABI_12_misaligned_or_short_memory_is_given_back_at_once) {
    int64_t size = 4;
    memory[1] = 7;
    TF_Tensor *tensor = TF_NewTensor(TF_FLOAT, &size, 1, memory + 1, 16, count_call, &calls);
    SHOW(TF_TensorData(tensor) == memory + 1), SHOW(TF_TensorMaybeMove(tensor) == tensor);
    show(tensor);
    SHOW(TF_NewTensor(TF_FLOAT, &size, 1, memory, 15, count_call, &calls) == nullptr);
    SHOW(TF_NewTensor(TF_FLOAT, &size, 1, memory + 1, 15, count_call, &calls) == nullptr);
    tensor = TF_NewTensor(TF_FLOAT, &size, 1, memory, 40, count_call, &calls);
    SHOW(TF_TensorByteSize(tensor));
    TF_DeleteTensor(tensor);
}

TEST(ABI_14_sizes_and_empty_tensors) {
    for (int dtype = TF_FLOAT; dtype <= TF_FLOAT4_E2M1FN; dtype++) SHOW(TF_DataTypeSize((TF_DataType)dtype));
    TF_Tensor *tensor = floats({2, 0}, {});
    SHOW(TF_TensorData(tensor) != nullptr), SHOW(TF_TensorByteSize(tensor));
    show(tensor);
}

OURS(impossible_shapes_give_no_tensor) {
    int64_t negative[] = {-1, -1}, vast[] = {1LL << 40, 1LL << 40};
    CHECK(!TF_AllocateTensor(TF_FLOAT, negative, 2, 4));
    CHECK(!TF_AllocateTensor(TF_FLOAT, vast, 2, 0));
    CHECK(!TF_AllocateTensor(TF_FLOAT, vast, -1, 4));
    CHECK(!TF_AllocateTensor(TF_STRING, vast, 1, SIZE_MAX));
}

TEST(a_bitcast_shares_memory) {
    TF_Tensor *from = floats({2}, {1, -2}), *to = ints({0}, {});
    int64_t dims[] = {2, 4};
    OK(TF_TensorBitcastFrom(from, TF_UINT8, to, dims, 2, st));
    SHOW(TF_TensorData(from) == TF_TensorData(to)), SHOW(TF_TensorMaybeMove(from) != nullptr);
    FAILS(TF_INVALID_ARGUMENT, TF_TensorBitcastFrom(from, TF_INT32, to, dims, 2, st));
    FAILS(TF_INVALID_ARGUMENT, TF_TensorBitcastFrom(from, TF_STRING, to, dims, 1, st));
    OK(TF_TensorBitcastFrom(from, TF_FLOAT, from, List<int64_t>{1, 2}.begin(), 2, st));
    show(from);
    TF_SetShape(to, List<int64_t>{4, 2}.begin(), 2);
    show(to);
}

TEST(ABI_17_deleting_null_does_nothing) {
    TF_DeleteTensor(nullptr), TF_DeleteGraph(nullptr), TF_DeleteBuffer(nullptr), TF_DeleteStatus(nullptr);
    TFE_DeleteOp(nullptr), TFE_DeleteTensorHandle(nullptr), TFE_DeleteContext(nullptr);
    TF_DeleteLibraryHandle(nullptr), TF_DeletePluggableDeviceLibraryHandle(nullptr);
    TF_SetStatus(st, TF_ABORTED, "");
    OK(TF_DeleteSession(nullptr, st));
}

TEST(the_clock_counts_from_the_epoch) {
    long long now = time(nullptr);
    for (long long seconds : {TF_NowSeconds(), TF_NowMicros() / 1000000, TF_NowNanos() / 1000000000})
        SHOW(llabs(seconds - now) < 30);
}

TEST(a_join_waits_for_the_thread) {
    TF_ThreadOptions options;
    TF_DefaultThreadOptions(&options);
    SHOW(options.stack_size), SHOW(options.guard_size), SHOW(options.numa_node);
    options.stack_size = 1 << 20;
    int value = 0;
    TF_JoinThread(TF_StartThread(
        &options, "a name too long for the system", [](void *v) { usleep(1000), *(int *)v = 5; }, &value));
    SHOW(value);
}

TEST(a_shared_library_gives_its_symbols) {
    void *library, *symbol;
    OK(library = TF_LoadSharedLibrary("libm.so.6", st));
    OK(symbol = TF_GetSymbolFromLibrary(library, "sqrt", st));
    SHOW(((double (*)(double))symbol)(49));
    FAILS(TF_NOT_FOUND, TF_GetSymbolFromLibrary(library, "no_such_symbol", st));
    FAILS(TF_NOT_FOUND, TF_LoadSharedLibrary("./no_such_library.so", st));
}

OURS(ABI_3_a_function_that_is_not_implemented_says_so) {
    FAILS(TF_UNIMPLEMENTED, TFE_WaitAtBarrier(nullptr, "barrier", 0, st));
    MENTIONS("TFE_WaitAtBarrier");
    CHECK(!TF_NewAttrBuilder("Add"));  // The harness looks for its name on stderr.
    CHECK(!TF_GetOpList(nullptr).length);
}

OURS(ABI_22_none_of_this_has_loaded_python) { CHECK(!dlsym(RTLD_DEFAULT, "Py_IsInitialized")); }
