// Bounded reads, atomic replacement and file locks, with what POSIX offers.
#include <fcntl.h>
#include <opmux/detail/platform.h>
#include <opmux/error.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>
#include <system_error>
#include <thread>

namespace opmux::detail::platform {
namespace {

constexpr std::chrono::seconds kLockTimeout(30);

std::string last_error() { return std::generic_category().message(errno); }

/// It syncs the file, since a power cut could otherwise undo a write that a later step relies on.
bool write_and_close(std::FILE* file, std::string_view contents) {
  if (file == nullptr) return false;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  return std::fclose(file) == 0 && written;
}

/// Copies the permissions of `model`, if it exists.
bool write_new_file(const std::string& path, std::string_view contents, const std::string& model) {
  std::FILE* file = std::fopen(path.c_str(), "wbxe");
  if (struct stat status{}; file != nullptr && stat(model.c_str(), &status) == 0)
    fchmod(fileno(file), status.st_mode & ACCESSPERMS);
  return write_and_close(file, contents);
}

/// Polls with a timeout, so that a stopped process that holds the lock cannot block the others forever.
bool wait_for_lock(int descriptor) {
  const auto deadline = std::chrono::steady_clock::now() + kLockTimeout;
  while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace

std::optional<std::string> read_file(const std::string& path, size_t max_bytes, size_t skipped) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  OPMUX_CHECK(S_ISREG(status.st_mode), path, " is not a file");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  OPMUX_CHECK(file != nullptr && fseeko(file.get(), static_cast<off_t>(skipped), SEEK_SET) == 0, "cannot read ", path,
              ": ", last_error());
  std::string contents;
  char block[BUFSIZ];
  while (const size_t count = std::fread(block, 1, sizeof(block), file.get())) {
    OPMUX_CHECK(skipped + contents.size() + count <= max_bytes, path, " has more than ", max_bytes, " bytes");
    contents.append(block, count);
  }
  OPMUX_CHECK(std::ferror(file.get()) == 0, "cannot read ", path, ": ", last_error());
  return contents;
}

void append_to_file(const std::string& path, std::string_view contents) {
  struct stat before{};
  OPMUX_CHECK(stat(path.c_str(), &before) == 0, "cannot write ", path, ": ", last_error());
  if (write_and_close(std::fopen(path.c_str(), "abe"), contents)) return;
  const std::string cause = last_error();
  const bool is_undone = truncate(path.c_str(), before.st_size) == 0;
  fail("cannot write ", path, ": ", cause, is_undone ? "" : ", and its end may be unfinished");
}

void replace_file(const std::string& path, std::string_view contents, std::string temporary) {
  static std::atomic<unsigned> attempts{0};
  if (temporary.empty()) temporary = concat(path, ".", getpid(), ".", attempts++, ".tmp");
  unlink(temporary.c_str());
  if (write_new_file(temporary, contents, path) && std::rename(temporary.c_str(), path.c_str()) == 0) return;
  const std::string cause = last_error();
  unlink(temporary.c_str());
  fail("cannot write ", path, ": ", cause);
}

std::error_code write_access_error(const std::string& path) {
  return {access(path.c_str(), W_OK) == 0 ? 0 : errno, std::generic_category()};
}

std::string user_cache_folder() {
  std::string folder = environment_variable("XDG_CACHE_HOME");
  if (!folder.empty() && folder.front() == '/') return folder;
  const std::string home = environment_variable("HOME");
  return home.empty() ? "" : home + "/.cache";
}

FileLock::FileLock(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE)) {
  // The lock file may belong to another user. A read-only descriptor can be locked too, except over NFS.
  if (descriptor_ < 0 && errno == EACCES) descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  OPMUX_CHECK(descriptor_ >= 0, "cannot open ", path, ": ", last_error());
  if (wait_for_lock(descriptor_)) return;
  const std::string cause = errno == EWOULDBLOCK ? "another process does not let go of it" : last_error();
  close(descriptor_);
  fail("cannot lock ", path, ": ", cause);
}

FileLock::~FileLock() {
  flock(descriptor_, LOCK_UN);  // close() alone does not unlock while a forked child has the descriptor
  close(descriptor_);
}

}  // namespace opmux::detail::platform
