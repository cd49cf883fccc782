#include "session.h"

#include <limits>

#include "../core/process_state.h"
#include "cache_file.h"
#include "warnings.h"

namespace opmux::detail {
namespace {

void check_amount(const char* name, double value) {
  OPMUX_CHECK(value >= 0 && value <= std::numeric_limits<double>::max(), name, " is ", value,
              ", but must be a finite number, 0 or more");
}

TuningResult to_result(const Site& site, const CacheRecord& record, bool from_cache) {
  TuningResult result = site.description;
  for (size_t i = 0; i < record.trials.size(); ++i) {
    const auto& [config, nanoseconds, problem] = record.trials[i];
    result.trials.push_back({site.candidates[i].config, std::nullopt, unescape(problem)});
    if (nanoseconds) result.trials.back().seconds = static_cast<double>(*nanoseconds) / 1e9;
  }
  result.best = record.best;
  result.from_cache = from_cache;
  return result;
}

}  // namespace

TuningSession::TuningSession(TuningOptions options, bool keeps_results)
    : options_(std::move(options)), keeps_results_(keeps_results), is_timing_(options_.mode >= TuningMode::On) {
  check_amount("seconds_per_config", options_.seconds_per_config);
  check_amount("tolerance", options_.tolerance.value_or(0));
  options_.cache = resolve_cache_path(options_.cache);
}

TuningSession::SharedRecords TuningSession::records() {
  if (const StateLock lock; records_) return records_;
  auto loaded = std::make_shared<CacheRecords>();
  try {
    *loaded = read_cache(options_.cache);
  } catch (const Error& error) {
    give_up(error);
  }
  set_records(loaded);
  return loaded;
}

void TuningSession::set_records(SharedRecords records) {
  const StateLock lock;
  records_.swap(records);
}

bool TuningSession::has_work() { return options_.mode != TuningMode::Off && (!records()->empty() || is_timing()); }

std::optional<size_t> TuningSession::find(const Site& site) {
  {
    const StateLock lock;
    if (const auto known = winners_.find(site.identity); known != winners_.end()) return known->second;
  }
  if (options_.mode == TuningMode::Retune) return std::nullopt;
  const SharedRecords stored = records();
  const auto found = stored->find(site.identity);
  // Only a forged record could have the same identity with its configs cut differently.
  if (found == stored->end() || found->second.trials.size() != site.candidates.size()) return std::nullopt;
  return settle(site, found->second, true);
}

bool TuningSession::wants(const Site& site) {
  try {
    if (is_timing()) set_records(std::make_shared<CacheRecords>(std::move(CacheUpdate(options_.cache).records())));
  } catch (const Error& error) {
    give_up(error);
  }
  return is_timing() && !find(site);
}

void TuningSession::add(const Site& site, const CacheRecord& record) try {
  CacheUpdate update(options_.cache);
  update.records().erase(site.identity);
  update.make_room(format_record(record).size());
  update.records().emplace(site.identity, record);
  update.commit();
  settle(site, record, false);
  set_records(std::make_shared<CacheRecords>(std::move(update.records())));
} catch (const Error& error) {
  give_up(error);
}

size_t TuningSession::settle(const Site& site, const CacheRecord& record, bool from_cache) {
  const StateLock lock;
  const auto [winner, is_first] = winners_.emplace(site.identity, record.best);
  if (is_first && keeps_results_) results_.push_back(to_result(site, record, from_cache));
  return winner->second;
}

void TuningSession::give_up(const Error& error) {
  is_timing_ = false;
  warn_once("cache " + options_.cache,
            concat(error.what(), ". The file is left as it is, and calls without a result use their default config"));
}

std::vector<TuningResult> TuningSession::results() const {
  const StateLock lock;
  return results_;
}

}  // namespace opmux::detail
