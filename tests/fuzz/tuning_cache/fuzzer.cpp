// What must hold of the tuning cache for any bytes at all. `run` builds this with libFuzzer.
#include <opmux/tuning.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "../../../csrc/tuning/cache.h"

#define REQUIRE(...) \
  ((__VA_ARGS__) ? void() : (std::cerr << "line " << __LINE__ << ": failed: " #__VA_ARGS__ "\n", std::abort()))

namespace {

using namespace opmux::detail;

/// In the working folder.
constexpr const char* kFile = "cache.txt";

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// None for a refusal, which must be one printable line that names the file. Any other exception ends the run.
std::optional<CacheRecords> try_to_parse(std::string_view text) try {
  return parse_cache(text, kFile);
} catch (const opmux::Error& error) {
  REQUIRE(has(error.what(), kFile) && escape(error.what()) == error.what());
  return std::nullopt;
}

bool is_same(const CacheRecord& a, const CacheRecord& b) {
  const auto same_trial = [](const CacheRecord::Trial& x, const CacheRecord::Trial& y) {
    return x.config == y.config && x.nanoseconds == y.nanoseconds && x.problem == y.problem;
  };
  return a.key == b.key && a.tuned_at == b.tuned_at && a.best == b.best &&
         std::equal(a.trials.begin(), a.trials.end(), b.trials.begin(), b.trials.end(), same_trial);
}

bool is_subset(const CacheRecords& part, const CacheRecords& whole) {
  return std::all_of(part.begin(), part.end(), [&](const auto& entry) {
    const auto found = whole.find(entry.first);
    return found != whole.end() && is_same(found->second, entry.second);
  });
}

bool is_same(const CacheRecords& a, const CacheRecords& b) { return a.size() == b.size() && is_subset(a, b); }

void any_text_can_be_stored(std::string_view text) {
  const CacheRecord record{key_line("template", concat("t", text)),
                           current_time(),
                           {{"{A: 1}", std::nullopt, escape(text)}, {"{A: 2}", 1, ""}},
                           1};
  const CacheRecords written{{record.identity(), record}};
  REQUIRE(is_same(parse_cache(format_cache(written), kFile), written));
  REQUIRE(unescape(escape(text)) == text && unescape(text).size() <= text.size());
}

void the_winner_is_one_that_the_text_names(const CacheRecord& record, std::string_view text) {
  REQUIRE(record.best < record.trials.size());
  const CacheRecord::Trial& best = record.trials[record.best];
  REQUIRE(best.nanoseconds > 0 && has(text, concat("\nbest ", best.config, " ")));
  REQUIRE(has(text, concat("\ntuned ", record.tuned_at)));
}

/// One byte or one line, at `place`, is changed, lost or repeated. That may lose the result, but not give it to another
/// config.
void damage_is_a_miss(const CacheRecord& record, size_t place, char byte) {
  const std::string text = format_cache({{record.identity(), record}});
  place %= text.size();
  const size_t start = place == 0 ? 0 : text.rfind('\n', place - 1) + 1;
  const size_t end = text.find('\n', place) + 1;
  for (const std::string& damaged :
       {text.substr(0, place) + byte + text.substr(place + 1), text.substr(0, place) + text.substr(place + 1),
        text.substr(0, start) + text.substr(end), text.substr(0, end) + text.substr(start)}) {
    const CacheRecords read = try_to_parse(damaged).value_or(CacheRecords());
    const auto found = read.find(record.identity());
    REQUIRE(found == read.end() || found->second.best == record.best);
  }
}

void a_file_that_is_cut_off_only_loses_records(const CacheRecords& records, size_t place) {
  const std::string text = format_cache(records);
  const std::string start = text.substr(0, place % text.size());
  const std::optional<CacheRecords> read = try_to_parse(finished_part(start));
  REQUIRE(read ? is_subset(*read, records) : !has(start, "\nend\n"));
}

/// Also where records have one key and one time.
void the_order_of_records_does_not_matter(const CacheRecords& records, std::string_view text) {
  std::string reversed = format_cache({});
  for (size_t start = 0; (start = text.rfind("\ntemplate ")) != std::string_view::npos;
       text = text.substr(0, start + 1)) {
    reversed += text.substr(start);
  }
  REQUIRE(is_same(parse_cache(reversed, kFile), records));
}

void a_writer_keeps_all_records_or_leaves_the_file_alone(const std::optional<CacheRecords>& records,
                                                         std::string_view text) {
  std::ofstream(kFile, std::ios::binary) << text;
  try {
    const size_t count = opmux::merge_tuning_caches({kFile}, kFile);
    REQUIRE(records && count == records->size() && is_same(read_cache(kFile), *records));
  } catch (const opmux::Error&) {
    REQUIRE(!records && platform::read_file(kFile, kMaxCacheBytes) == text);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view text(data, size);
  const size_t noise = std::hash<std::string_view>()(text);
  const std::optional<CacheRecords> records = try_to_parse(text);
  // A share of the inputs will do for these two, which take far longer than the rest.
  if (noise % 16 == 0) any_text_can_be_stored(text);
  if (noise % 16 == 1)
    a_writer_keeps_all_records_or_leaves_the_file_alone(try_to_parse(finished_part(std::string(text))), text);
  if (!records) return 0;

  REQUIRE(is_same(parse_cache(format_cache(*records), kFile), *records));
  the_order_of_records_does_not_matter(*records, text);
  a_file_that_is_cut_off_only_loses_records(*records, noise >> 16U);
  for (const auto& [identity, record] : *records) {
    the_winner_is_one_that_the_text_names(record, text);
    damage_is_a_miss(record, noise >> 16U, static_cast<char>(noise >> 8U));
  }
  return 0;
}
