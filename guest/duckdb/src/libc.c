// What Emscripten's libc would otherwise import. The time and randomness come from the host, and all else fails.
//
// No header of the system is included: its prototypes would need all of WASI's types.

#include "bindings/duckdb_engine.h"

enum { EBADF = 8, ENOSYS = 52 };

int __wasi_clock_time_get(int clock, uint64_t precision, uint64_t *nanoseconds) {
  *nanoseconds = time_now();
  return 0;
}

int __wasi_random_get(uint8_t *to, size_t length) {
  duckdb_engine_list_u8_t bytes;
  random_bytes(length, &bytes);
  __builtin_memcpy(to, bytes.ptr, bytes.len);
  duckdb_engine_list_u8_free(&bytes);
  return 0;
}

int __wasi_environ_sizes_get(size_t *count, size_t *bytes) {
  *count = *bytes = 0;
  return 0;
}

int __wasi_environ_get(char **variables, char *buffer) { return 0; }

void __wasi_proc_exit(int code) { __builtin_trap(); }

void emscripten_notify_memory_growth(size_t memory) {}

int __syscall_getcwd(char *to, size_t size) {
  __builtin_memcpy(to, "/", 2);
  return 2;
}

int __wasi_fd_close(int file) { return EBADF; }
int __wasi_fd_fdstat_get(int file, void *status) { return EBADF; }
int __wasi_fd_pread(int file, void *buffers, size_t count, uint64_t offset, size_t *done) { return EBADF; }
int __wasi_fd_pwrite(int file, void *buffers, size_t count, uint64_t offset, size_t *done) { return EBADF; }
int __wasi_fd_read(int file, void *buffers, size_t count, size_t *done) { return EBADF; }
int __wasi_fd_seek(int file, int64_t offset, int whence, uint64_t *position) { return EBADF; }
int __wasi_fd_sync(int file) { return EBADF; }
int __wasi_fd_write(int file, void *buffers, size_t count, size_t *done) { return EBADF; }

int __syscall_ftruncate64(int file, int64_t length) { return -ENOSYS; }
int __syscall_getdents64(int folder, void *entries, size_t size) { return -ENOSYS; }
int __syscall_readlinkat(int folder, char *path, char *target, size_t size) { return -ENOSYS; }
int __syscall_renameat(int folder, char *path, int new_folder, char *new_path) { return -ENOSYS; }
int __syscall_rmdir(char *path) { return -ENOSYS; }
int __syscall_statfs64(char *path, size_t size, void *status) { return -ENOSYS; }
int __syscall_unlinkat(int folder, char *path, int flags) { return -ENOSYS; }
int _msync_js(void *address, size_t length, int protection, int flags, int file, int64_t offset) { return -ENOSYS; }
