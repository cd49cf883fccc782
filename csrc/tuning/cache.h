// The tuning cache on disk. docs/tuning.md specifies its format.
//
// A writer takes a lock. It adds a record to the end, or else replaces the file atomically. Readers take no lock: they
// pass over a last record that is unfinished, since a writer may be at work on it or may have been killed.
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
/// A value for a trial's `config`, from the text of a Config.
std::string escape_config(std::string_view config);
/// A value for `tuned_at`.
std::string current_time();

/// Replaces only an older record, so that the order of additions does not matter. Returns the record that stays.
const CacheRecord& add_if_newer(CacheRecords& records, CacheRecord record);

std::string format_record(const CacheRecord& record);
std::string format_cache(const CacheRecords& records);
/// Drops an unfinished last record, if it follows a whole one, as one that is appended does.
std::string finished_part(std::string text);
bool ends_with_record(std::string_view text);
/// Throws, naming `path` and the line, unless `text` is a valid cache in this format. Empty text is an empty cache.
CacheRecords parse_cache(std::string_view text, std::string_view path);

/// Returns `given`, or the default path if it is empty. The result is absolute, since the working folder may change.
std::string resolve_cache_path(const std::string& given);

/// How far a cache has been read.
struct CachePosition {
  size_t size = 0;
  /// The last bytes that were read. They hold measured times, so they tell whether the file has been rewritten.
  std::string ending;
};

/// A missing file has no records. Throws if the file is unreadable, damaged or in a newer format.
CacheRecords read_cache(const std::string& path);
/// Reads only what was added after `position`, unless the file has been rewritten, and advances it.
CacheRecords read_cache(const std::string& path, CachePosition& position);

/// Holds the file's lock from construction to destruction.
class CacheWriter {
 public:
  /// Throws if the file is not writable.
  explicit CacheWriter(const std::string& path);

  /// `end` is where a read under this lock ended. Returns false if the file has to be rewritten to take the record.
  bool append(const CacheRecord& record, const CachePosition& end) const;
  /// Adds a record in the place of any with its identity, and evicts the oldest if the file is full.
  void rewrite_with(const CacheRecord& record) const;
  void replace(const CacheRecords& records) const;

 private:
  std::string path_;
  platform::FileLock lock_;
};

}  // namespace opmux::detail
