// The files of env.h, in the working directory.
#include "support.h"

TEST(files_are_written_listed_and_deleted) {
    OK(TF_CreateDir("tree", st)), OK(TF_CreateDir("tree/empty", st));
    FAILS(TF_ALREADY_EXISTS, TF_CreateDir("tree", st));
    FAILS(TF_NOT_FOUND, TF_CreateDir("absent/child", st));
    TF_WritableFileHandle *file;
    TF_FileStatistics found;
    FAILS(TF_NOT_FOUND, TF_NewWritableFile("absent/file", &file, st));
    OK(TF_NewWritableFile("tree/caf\xc3\xa9", &file, st));
    OK(TF_AppendWritableFile(file, "a\0b", 3, st)), OK(TF_FlushWritableFile(file, st));
    OK(TF_FileStat("tree/caf\xc3\xa9", &found, st));
    SHOW(found.length), SHOW(found.is_directory), SHOW(llabs(found.mtime_nsec - (long long)TF_NowNanos()) < 60e9);
    OK(TF_SyncWritableFile(file, st)), OK(TF_CloseWritableFile(file, st));
    OK(TF_FileStat("tree", &found, st)), SHOW(found.is_directory);
    FAILS(TF_FAILED_PRECONDITION, TF_DeleteDir("tree", st));
    OK(TF_DeleteDir("tree/empty", st));
    TF_StringStream *children = TF_GetChildren("tree", st);
    for (const char *name; TF_StringStreamNext(children, &name);) SHOW_TEXT(name);
    TF_StringStreamDone(children);
    FAILS(TF_NOT_FOUND, TF_DeleteFile("tree/absent", st));
    int64_t files = 9, directories = 9;
    OK(TF_DeleteRecursively("tree", &files, &directories, st)), SHOW(files), SHOW(directories);
    FAILS(TF_NOT_FOUND, TF_DeleteRecursively("tree", &files, &directories, st)), SHOW(files), SHOW(directories);
}

TEST(temporary_names_are_new) {
    TF_StringStream *folders = TF_GetLocalTempDirectories();
    const char *folder;
    TF_FileStatistics found;
    SHOW(TF_StringStreamNext(folders, &folder));
    OK(TF_FileStat(folder, &found, st)), SHOW(found.is_directory);
    char *first = TF_GetTempFileName("txt"), *second = TF_GetTempFileName("txt");
    SHOW_TEXT(strrchr(first, '.')), SHOW(strcmp(first, second) != 0);
    // TensorFlow may have made the files.
    for (char *name : {first, second}) TF_DeleteFile(name, st), free(name);
    TF_StringStreamDone(folders);
}
