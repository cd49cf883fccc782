// The tuning cache on disk. docs/tuning.md specifies its format.
//
// A writer takes a lock, reads the file, and replaces it atomically with a complete copy. So readers need no lock.
#pragma once

#include <opmux/detail/platform.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opmux::detail {

inline constexpr int kCacheFormat = 1;
inline constexpr size_t kMaxCacheBytes = size_t{16} << 20U;

/// The result of one tuning task. Its strings are escaped, as in the file.
struct CacheRecord {
  struct Trial {
    std::string config;
    /// Empty for a config that was dropped. `problem` then says why.
    std::optional<int64_t> nanoseconds;
    std::string problem;
  };

  /// The key lines. They are only ever compared as text, so a later release can add lines without a new format.
  std::string key;
  /// Such as 2026-01-31T08:00:00Z, so that text order is time order.
  std::string tuned_at;
  std::vector<Trial> trials;
  size_t best = 0;

  /// The key followed by the configs. A result is valid only for the list of configs that it compared.
  std::string identity() const;
};

/// Indexed by identity.
using CacheRecords = std::map<std::string, CacheRecord>;

/// Replaces `%` and unprintable bytes with %XX.
std::string escape(std::string_view text);
/// The inverse. A `%` that does not start an escape is kept.
std::string unescape(std::string_view text);
/// One line of a key, or nothing if `value` is empty.
std::string key_line(std::string_view name, std::string_view value);
/// A value for `tuned_at`.
std::string current_time();

/// Replaces only an older record, so that the order of additions does not matter.
void add_if_newer(CacheRecords& records, CacheRecord record);

std::string format_record(const CacheRecord& record);
std::string format_cache(const CacheRecords& records);
/// Throws, naming `path` and the line, unless `text` is a valid cache in this format. Empty text is an empty cache.
CacheRecords parse_cache(std::string_view text, std::string_view path);

/// Returns `given`, or the default path if it is empty. The result is absolute, since the working folder may change.
std::string resolve_cache_path(const std::string& given);

/// A missing file has no records. Throws if the file is unreadable, damaged or in a newer format.
CacheRecords read_cache(const std::string& path);

/// One read-modify-write of a cache. It holds the file's lock from construction to destruction.
class CacheUpdate {
 public:
  /// Throws as read_cache() does, and also if the file is not writable.
  explicit CacheUpdate(const std::string& path);

  CacheRecords& records() { return records_; }
  /// Evicts the oldest records until `bytes` more will fit.
  void make_room(size_t bytes);
  void commit() const;

 private:
  std::string path_;
  platform::FileLock lock_;
  CacheRecords records_;
};

}  // namespace opmux::detail
