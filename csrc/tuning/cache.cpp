#include "cache.h"

#include <opmux/error.h>
#include <opmux/tuning.h>

#include <algorithm>
#include <filesystem>

namespace opmux {
namespace detail {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;
constexpr size_t kEndingSize = 256;

/// Resolves symbolic links, also dangling ones, so that a link is not replaced and all its users share one lock.
fs::path follow_links(fs::path path) {
  std::error_code error;
  for (int links = 0; links < kMaxLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

/// Refuses a read-only file, although a rename could replace it and root could write to it: its owner meant it to stay.
std::error_code check_writable(const fs::path& path) {
  constexpr fs::perms kWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (!fs::exists(status)) return {};
  if ((status.permissions() & kWrite) == fs::perms::none) return std::make_error_code(std::errc::permission_denied);
  return platform::write_access_error(path);
}

/// Creates the cache's folder, checks that it is writable, and returns the path of the file to replace.
std::string prepare_to_write(const std::string& path) {
  OPMUX_CHECK(!path.empty(), "there is no place for a tuning cache; set HOME or OPMUX_TUNING_CACHE");
  std::error_code error;
  const fs::path file = follow_links(fs::absolute(path, error));
  const fs::file_status status = fs::status(file, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) fail("the tuning cache ", path, " is not a file");
  // If the status is unknown, keep the error: the file would otherwise be taken for a missing one, and be replaced.
  if (fs::status_known(status)) fs::create_directories(file.parent_path(), error);
  if (!error) error = check_writable(file.parent_path());
  if (!error) error = check_writable(file);
  OPMUX_CHECK(!error, "cannot write the tuning cache ", path, ": ", error.message());
  return file;
}

std::string read_finished(const std::string& path, size_t start) {
  return finished_part(platform::read_file(path, kMaxCacheBytes, start).value_or(""));
}

CachePosition position_after(std::string_view text, size_t start) {
  return {start + text.size(), std::string(text.substr(text.size() - std::min(text.size(), kEndingSize)))};
}

/// Evicts the oldest records until `bytes` more fit. If any must go, an eighth do, so that the next results fit too.
void make_room(CacheRecords& records, size_t bytes) {
  size_t size = format_cache(records).size() + bytes;
  if (size <= kMaxCacheBytes) return;
  std::vector<CacheRecords::iterator> by_age;
  for (auto place = records.begin(); place != records.end(); ++place) by_age.push_back(place);
  std::stable_sort(by_age.begin(), by_age.end(),
                   [](auto a, auto b) { return a->second.tuned_at < b->second.tuned_at; });
  for (size_t i = 0; i < by_age.size() && (size > kMaxCacheBytes || i < by_age.size() / 8); ++i) {
    size -= format_record(by_age[i]->second).size();
    records.erase(by_age[i]);
  }
}

}  // namespace

std::string resolve_cache_path(const std::string& given) {
  const std::string path = given.empty() ? tuning_cache_path() : given;
  std::error_code error;
  const std::string absolute = fs::absolute(path, error).string();
  return error || path.empty() ? path : absolute;
}

CacheRecords read_cache(const std::string& path) { return parse_cache(read_finished(path, 0), path); }

CacheRecords read_cache(const std::string& path, CachePosition& position) {
  if (ends_with_record(position.ending)) {
    const size_t start = position.size - position.ending.size();
    if (const std::string text = read_finished(path, start); text.rfind(position.ending, 0) == 0) try {
        CacheRecords added = parse_cache(format_cache({}) + text.substr(position.ending.size()), path);
        position = position_after(text, start);
        return added;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the whole file gives the error its true line
      }
  }
  const std::string text = read_finished(path, 0);
  CacheRecords records = parse_cache(text, path);
  position = position_after(text, 0);
  return records;
}

CacheWriter::CacheWriter(const std::string& path) : path_(prepare_to_write(path)), lock_(path_ + ".lock") {}

bool CacheWriter::append(const CacheRecord& record, const CachePosition& end) const {
  const std::string text = format_record(record);
  std::error_code error;
  if (!ends_with_record(end.ending) || fs::file_size(path_, error) != end.size ||
      end.size + text.size() > kMaxCacheBytes)
    return false;
  platform::append_to_file(path_, text);
  return true;
}

void CacheWriter::rewrite_with(const CacheRecord& record) const {
  CacheRecords records = read_cache(path_);
  records.erase(record.identity());
  make_room(records, format_record(record).size());
  add_if_newer(records, record);
  replace(records);
}

void CacheWriter::replace(const CacheRecords& records) const {
  const std::string text = format_cache(records);
  OPMUX_CHECK(text.size() <= kMaxCacheBytes, "the tuning cache ", path_, " would have ", text.size(),
              " bytes, but may have only ", kMaxCacheBytes);
  // The lock makes a fixed temporary name safe, and the next rewrite then removes what a killed one left behind.
  platform::replace_file(path_, text, path_ + ".tmp");
}

}  // namespace detail

std::string tuning_cache_path() {
  if (std::string given = detail::platform::environment_variable("OPMUX_TUNING_CACHE"); !given.empty()) return given;
  const std::string folder = detail::platform::user_cache_folder();
  // Releases with different formats get different files.
  return folder.empty() ? "" : detail::concat(folder, "/opmux/tuning-", detail::kCacheFormat, ".txt");
}

size_t merge_tuning_caches(const std::vector<std::string>& sources, const std::string& target) {
  detail::CacheRecords added;
  for (const std::string& source : sources) {
    std::error_code unreadable;
    OPMUX_CHECK(std::filesystem::exists(source, unreadable), "there is no tuning cache ", source);
    for (auto& [identity, record] : detail::read_cache(source)) add_if_newer(added, std::move(record));
  }
  const detail::CacheWriter writer(target);
  detail::CacheRecords records = detail::read_cache(target);
  for (auto& [identity, record] : added) add_if_newer(records, std::move(record));
  if (!sources.empty()) writer.replace(records);
  return records.size();
}

}  // namespace opmux
