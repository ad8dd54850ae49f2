#include "file_system.hpp"

#include <cstring>
#include <map>

#include "duckdb/common/virtual_file_system.hpp"
#include "lists.hpp"

using namespace duckdb;

namespace {

// The host moves no more in one call.
constexpr idx_t PIECE_BYTES = 256 * 1024;

struct ScratchFile {
  ~ScratchFile() { scratch_file_drop_own(resource); }

  scratch_borrow_file_t Borrowed() const { return scratch_borrow_file(resource); }

  scratch_own_file_t resource = scratch_constructor_file();
  idx_t size = 0;
};

// By path. The host's files have no names, and DuckDB opens some again by theirs.
std::map<string, shared_ptr<ScratchFile>> scratch_files;

optional_idx SizeOnHost(const string &path) {
  auto borrowed = Borrow(path);
  uint64_t size;
  return files_size(&borrowed, &size) ? optional_idx(size) : optional_idx();
}

[[noreturn]] void Deny(const string &path) { throw PermissionException("Cannot access file \"%s\"", path); }

struct Handle final : FileHandle {
  Handle(FileSystem &files, const string &path, FileOpenFlags flags, shared_ptr<ScratchFile> scratch)
      : FileHandle(files, path, flags), scratch(std::move(scratch)) {}

  void Close() override {}

  ScratchFile &Writable() const {
    if (!scratch) Deny(path);
    return *scratch;
  }

  // Gives the number of bytes, which is less than `length` at the end of the file.
  idx_t ReadAt(void *to, idx_t length, idx_t offset) const {
    auto borrowed = Borrow(path);
    idx_t done = 0;
    while (done < length) {
      duckdb_engine_list_u8_t piece;
      idx_t wanted = MinValue(PIECE_BYTES, length - done);
      if (scratch) {
        scratch_method_file_read(scratch->Borrowed(), offset + done, wanted, &piece);
      } else {
        files_read(&borrowed, offset + done, wanted, &piece);
      }
      if (piece.len == 0) break;
      std::memcpy(static_cast<char *>(to) + done, piece.ptr, piece.len);
      done += piece.len;
      duckdb_engine_list_u8_free(&piece);
    }
    return done;
  }

  // Null for a file of the datasource.
  const shared_ptr<ScratchFile> scratch;
  idx_t position = 0;
};

class HostFileSystem final : public FileSystem {
 public:
  using Opener = optional_ptr<FileOpener>;

  unique_ptr<FileHandle> OpenFile(const string &path, FileOpenFlags flags, Opener) override {
    if (flags.OpenForWriting() && StringUtil::StartsWith(path, SCRATCH_FOLDER) && !scratch_files.count(path)) {
      scratch_files[path] = make_shared_ptr<ScratchFile>();
    }
    if (scratch_files.count(path)) return make_uniq<Handle>(*this, path, flags, scratch_files[path]);
    if (flags.OpenForWriting()) Deny(path);
    if (SizeOnHost(path).IsValid()) return make_uniq<Handle>(*this, path, flags, nullptr);
    if (flags.ReturnNullIfNotExists()) return nullptr;
    Deny(path);
  }

  void Read(FileHandle &file, void *to, int64_t length, idx_t offset) override {
    if (file.Cast<Handle>().ReadAt(to, length, offset) != idx_t(length)) {
      throw IOException("Could not read enough bytes from file \"%s\"", file.path);
    }
  }

  int64_t Read(FileHandle &file, void *to, int64_t length) override {
    auto &handle = file.Cast<Handle>();
    idx_t count = handle.ReadAt(to, length, handle.position);
    handle.position += count;
    return count;
  }

  void Write(FileHandle &file, void *from, int64_t length, idx_t offset) override {
    auto &scratch = file.Cast<Handle>().Writable();
    for (idx_t done = 0; done < idx_t(length); done += PIECE_BYTES) {
      duckdb_engine_list_u8_t piece = {static_cast<uint8_t *>(from) + done,
                                       size_t(MinValue<idx_t>(PIECE_BYTES, length - done))};
      scratch_method_file_write(scratch.Borrowed(), offset + done, &piece);
    }
    scratch.size = MaxValue<idx_t>(scratch.size, offset + length);
  }

  int64_t Write(FileHandle &file, void *from, int64_t length) override {
    Write(file, from, length, file.Cast<Handle>().position);
    file.Cast<Handle>().position += length;
    return length;
  }

  void Truncate(FileHandle &file, int64_t size) override {
    auto &scratch = file.Cast<Handle>().Writable();
    scratch_method_file_truncate(scratch.Borrowed(), size);
    scratch.size = size;
  }

  int64_t GetFileSize(FileHandle &file) override {
    auto &scratch = file.Cast<Handle>().scratch;
    return scratch ? scratch->size : SizeOnHost(file.path).GetIndex();
  }

  bool FileExists(const string &path, Opener) override {
    return scratch_files.count(path) || SizeOnHost(path).IsValid();
  }

  void RemoveFile(const string &path, Opener) override {
    if (!scratch_files.erase(path)) Deny(path);
  }

  bool DirectoryExists(const string &path, Opener) override { return path == SCRATCH_FOLDER; }

  bool ListFiles(const string &folder, const std::function<void(const string &, bool)> &visit, FileOpener *) override {
    if (folder != SCRATCH_FOLDER) Deny(folder);
    for (auto &[path, file] : scratch_files) visit(ExtractName(path), false);
    return true;
  }

  vector<OpenFileInfo> Glob(const string &pattern, FileOpener *) override {
    auto borrowed = Borrow(pattern);
    duckdb_engine_list_string_t paths;
    files_find(&borrowed, &paths);
    vector<OpenFileInfo> found;
    TakeEach(paths, [&](auto &path) { found.emplace_back(Take(path)); });
    if (found.empty()) Deny(pattern);
    return found;
  }

  void Seek(FileHandle &file, idx_t position) override { file.Cast<Handle>().position = position; }
  idx_t SeekPosition(FileHandle &file) override { return file.Cast<Handle>().position; }
  bool CanSeek() override { return true; }
  void FileSync(FileHandle &) override {}
  bool OnDiskFile(FileHandle &) override { return true; }
  bool IsPipe(const string &, Opener) override { return false; }
  FileType GetFileType(FileHandle &) override { return FileType::FILE_TYPE_REGULAR; }
  // No file changes during the life of an instance.
  timestamp_t GetLastModifiedTime(FileHandle &) override { return timestamp_t(0); }
  string CanonicalizePath(const string &path, Opener) override { return path; }
  // Otherwise DuckDB makes a local file system of its own.
  bool IsLocalFileSystem() const override { return true; }
  string GetName() const override { return "HostFileSystem"; }
};

}  // namespace

// DuckDB casts its file system to this type without a check.
unique_ptr<FileSystem> MakeFileSystem() { return make_uniq<VirtualFileSystem>(make_uniq<HostFileSystem>()); }

bool HasScratchFiles() { return !scratch_files.empty(); }
