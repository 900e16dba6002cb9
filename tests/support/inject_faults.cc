// A library to preload. It counts the calls by which a process changes files, and at the call numbered
// FAULT_STEP raises the signal FAULT_SIGNAL. Without a signal, the disk is full from that call on. With
// FAULT_TRACE it prints each sync and rename.
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

int steps = 0;

int Variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? std::atoi(value) : 0;
}

void Trace(const char* what) {
  if (Variable("FAULT_TRACE")) std::fprintf(stderr, "%s\n", what);
}

template <typename Result, typename... Arguments>
Result Step(const char* name, bool counts, Arguments... arguments) {
  if (counts && ++steps >= Variable("FAULT_STEP")) {
    if (const int signal = Variable("FAULT_SIGNAL")) std::raise(signal);
    errno = ENOSPC;
    return -1;
  }
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// Under names of their own, since the system's headers declare these functions with other attributes.
extern "C" {
ssize_t Write(int file, const void* data, size_t size) __asm__("write");
int Sync(int file) __asm__("fsync");
int Rename(const char* from, const char* to) __asm__("rename");
ssize_t CopyRange(int from, off64_t* at, int to, off64_t* to_at, size_t size,
                  unsigned flags) __asm__("copy_file_range");
ssize_t Send(int to, int from, off64_t* at, size_t size) __asm__("sendfile64");
int LinkAt(int from_folder, const char* from, int to_folder, const char* to, int flags) __asm__("linkat");

ssize_t Write(int file, const void* data, size_t size) {
  return Step<ssize_t>("write", file > 2, file, data, size);
}
int Sync(int file) {
  struct stat info{};
  const bool is_folder = fstat(file, &info) == 0 && S_ISDIR(info.st_mode);
  Trace(is_folder ? "sync-folder" : "sync-file");
  return Step<int>("fsync", !is_folder, file);
}
int Rename(const char* from, const char* to) {
  Trace("rename");
  return Step<int>("rename", true, from, to);
}
ssize_t CopyRange(int from, off64_t* at, int to, off64_t* to_at, size_t size, unsigned flags) {
  return Step<ssize_t>("copy_file_range", true, from, at, to, to_at, size, flags);
}
ssize_t Send(int to, int from, off64_t* at, size_t size) {
  return Step<ssize_t>("sendfile64", true, to, from, at, size);
}
int LinkAt(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return Step<int>("linkat", true, from_folder, from, to_folder, to, flags);
}
}
