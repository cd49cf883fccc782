// The text of the tuning cache.
#include <opmux/error.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "cache.h"

namespace opmux::detail {
namespace {

constexpr std::string_view kHeader = "opmux tuning cache ";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kRecordStart = "\ntemplate ";
constexpr std::string_view kRecordEnd = "\nend\n";
constexpr std::string_view kTimePattern = "0000-00-00T00:00:00Z";

bool ends_with(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

bool is_printable(char c) { return c >= ' ' && c <= '~'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name(std::string_view word) {
  return !word.empty() && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}
bool is_trial(std::string_view name) { return name == "best" || name == "time" || name == "drop"; }

bool is_time(std::string_view text) {
  return std::equal(text.begin(), text.end(), kTimePattern.begin(), kTimePattern.end(),
                    [](char given, char wanted) { return wanted == '0' ? is_digit(given) : given == wanted; });
}

/// Parses a positive number that is followed by exactly `suffix`.
std::optional<int64_t> parse_count(std::string_view text, std::string_view suffix) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || count <= 0 || text.substr(end - text.data()) != suffix) return std::nullopt;
  return count;
}

/// A total order: records from the same second are ordered by their trials. It reads no more than the shorter record,
/// since a file may repeat the key of a huge record many times.
bool is_older(const CacheRecord& a, const CacheRecord& b) {
  if (a.tuned_at != b.tuned_at) return a.tuned_at < b.tuned_at;
  if (a.best != b.best) return a.best < b.best;
  const auto is_less = [](const CacheRecord::Trial& x, const CacheRecord::Trial& y) {
    return std::tie(x.config, x.nanoseconds, x.problem) < std::tie(y.config, y.nanoseconds, y.problem);
  };
  return std::lexicographical_compare(a.trials.begin(), a.trials.end(), b.trials.begin(), b.trials.end(), is_less);
}

/// A single pass over the lines, so time and memory are linear in the size of the file.
class Parser {
 public:
  Parser(std::string_view text, std::string_view path) : rest_(text), path_(path) {}

  CacheRecords cache() {
    header();
    CacheRecords records;
    while (!rest_.empty()) {
      next_line();
      if (!line_.empty()) add_if_newer(records, record());
    }
    return records;
  }

 private:
  void header() {
    OPMUX_CHECK(rest_.substr(0, kHeader.size()) == kHeader, path_, " is not a tuning cache: it does not start with `",
                kHeader, kCacheFormat, "`");
    next_line();
    const int64_t format = parse_count(line_.substr(kHeader.size()), "").value_or(0);
    expect(format != 0, "the number of the format");
    OPMUX_CHECK(format == kCacheFormat, "the tuning cache ", path_, " is from a newer opmux: it has format ", format,
                ", and this one reads ", kCacheFormat);
  }

  CacheRecord record() {
    CacheRecord record;
    expect(name() == "template", "`template`");
    do {
      expect(is_name(name()) && !is_trial(name()) && !value().empty(), "a name and a value, or `tuned`");
      record.key.append(line_).push_back('\n');
      next_line();
      expect(name() != "template", "`tuned`");
    } while (name() != "tuned");
    expect(is_time(value()), "a time such as 2026-01-31T08:00:00Z");
    record.tuned_at = value();
    int winners = 0;
    for (next_line(); line_ != "end"; next_line()) {
      if (name() == "best" && ++winners == 1) record.best = record.trials.size();
      record.trials.push_back(trial());
    }
    expect(winners == 1, "exactly one `best` before `end`");
    return record;
  }

  CacheRecord::Trial trial() const {
    expect(is_trial(name()), "`best`, `time`, `drop` or `end`");
    const size_t close = value().find("} ");
    expect(value().substr(0, 1) == "{" && close != std::string_view::npos, "a config in braces, and its outcome");
    const std::string config(value().substr(0, close + 1));
    const std::string_view outcome = value().substr(close + 2);
    if (name() == "drop") return {config, std::nullopt, std::string(outcome)};
    const std::optional<int64_t> nanoseconds = parse_count(outcome, " ns");
    expect(nanoseconds.has_value(), "a time such as 1500 ns");
    return {config, nanoseconds, {}};
  }

  void next_line() {
    ++number_;
    const size_t end = rest_.find('\n');
    expect(end != std::string_view::npos, "more, but the file ends");
    line_ = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    if (!line_.empty() && line_.back() == '\r') line_.remove_suffix(1);
    expect(std::all_of(line_.begin(), line_.end(), is_printable), "only printable ASCII");
  }
  std::string_view name() const { return line_.substr(0, line_.find(' ')); }
  std::string_view value() const { return line_.substr(std::min(line_.size(), name().size() + 1)); }

  void expect(bool is_met, const char* what) const {
    OPMUX_CHECK(is_met, "the tuning cache ", path_, " is damaged at line ", number_, ": expected ", what);
  }

  std::string_view rest_;
  std::string_view path_;
  std::string_view line_;
  size_t number_ = 0;
};

}  // namespace

std::string CacheRecord::identity() const {
  std::string text = key;
  for (const Trial& trial : trials) text += trial.config;
  return text;
}

std::string escape(std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    escaped += is_printable(c) && c != '%' ? std::string{c} : std::string{'%', digits[byte / 16], digits[byte % 16]};
  }
  return escaped;
}

std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const char* const start = text.data();
    unsigned char byte = 0;
    const bool is_escape =
        text.size() >= 3 && text[0] == '%' && std::from_chars(start + 1, start + 3, byte, 16).ptr == start + 3;
    plain += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

std::string key_line(std::string_view name, std::string_view value) {
  return value.empty() ? "" : concat(name, " ", escape(value), "\n");
}

/// Only the last brace may close it.
std::string escape_config(std::string_view config) {
  std::string text = escape(config);
  for (size_t brace = text.find('}'); brace + 1 < text.size(); brace = text.find('}')) text.replace(brace, 1, "%7D");
  return text;
}

std::string current_time() {
  const std::string now = platform::utc_time();
  return is_time(now) ? now : std::string(kTimePattern);
}

const CacheRecord& add_if_newer(CacheRecords& records, CacheRecord record) {
  const auto [place, is_first] = records.try_emplace(record.identity());
  if (is_first || is_older(place->second, record)) place->second = std::move(record);
  return place->second;
}

std::string format_record(const CacheRecord& record) {
  std::string text = concat("\n", record.key, "tuned ", record.tuned_at, "\n");
  for (const CacheRecord::Trial& trial : record.trials) {
    const char* name = &trial == &record.trials[record.best] ? "best " : "time ";
    text += trial.nanoseconds ? concat(name, trial.config, " ", *trial.nanoseconds, " ns\n")
                              : concat("drop ", trial.config, " ", trial.problem, "\n");
  }
  return text + "end\n";
}

std::string format_cache(const CacheRecords& records) {
  std::string text = concat(kHeader, kCacheFormat, "\n");
  for (const auto& [identity, record] : records) text += format_record(record);
  return text;
}

std::string finished_part(std::string text) {
  const size_t last = text.rfind(kRecordEnd);
  if (last == std::string::npos) return text;
  const size_t whole = last + kRecordEnd.size();
  const std::string_view rest = std::string_view(text).substr(whole);
  // An editor may leave out the last line feed, and nothing must be lost then.
  if (ends_with(rest, "\nend")) return text + "\n";
  const bool is_started = rest.substr(0, kRecordStart.size()) == kRecordStart.substr(0, rest.size());
  if (is_started && rest.find("\nend") == std::string_view::npos) text.resize(whole);
  return text;
}

bool ends_with_record(std::string_view text) { return ends_with(text, kRecordEnd); }

CacheRecords parse_cache(std::string_view text, std::string_view path) {
  if (text.substr(0, kByteOrderMark.size()) == kByteOrderMark) text.remove_prefix(kByteOrderMark.size());
  return text.empty() ? CacheRecords() : Parser(text, path).cache();
}

}  // namespace opmux::detail
