// One mode and one cache: an Autotuner's, or the environment's.
#pragma once

#include <opmux/tuning.h>

#include <atomic>
#include <map>
#include <memory>

#include "cache_format.h"
#include "site.h"

namespace opmux::detail {

/// Any thread may call any member. A cache that cannot be used gives a warning, and never an exception.
class TuningSession {
 public:
  /// With `keeps_results` false, results() is empty, and so does not grow for as long as a process lives.
  TuningSession(TuningOptions options, bool keeps_results);

  const TuningOptions& options() const { return options_; }
  /// False from the moment that the cache proves unusable.
  bool is_timing() const { return is_timing_.load(); }
  /// False if no site can have or get a result, so that none need be described.
  bool has_work();

  /// The index of the winner among the site's candidates.
  std::optional<size_t> find(const Site& site);
  /// Whether a site is still worth timing: no other process has done it meanwhile, and a result could be stored.
  bool wants(const Site& site);
  void add(const Site& site, const CacheRecord& record);
  /// Has the file read again when it is next needed.
  void refresh() { set_records(nullptr); }

  std::vector<TuningResult> results() const;

 private:
  using SharedRecords = std::shared_ptr<const CacheRecords>;

  SharedRecords records();
  void set_records(SharedRecords records);
  size_t settle(const Site& site, const CacheRecord& record, bool from_cache);
  void give_up(const Error& error);

  TuningOptions options_;
  const bool keeps_results_;
  std::atomic<bool> is_timing_;

  // Guarded by the StateLock. A session touches no file and calls no handler while it holds that.
  SharedRecords records_;
  /// By identity. A site keeps its winner for the session, whatever other processes write.
  std::map<std::string, size_t> winners_;
  std::vector<TuningResult> results_;
};

/// The newest Autotuner's, else the environment's. Throws for a value of OPMUX_TUNING that names no mode.
std::shared_ptr<TuningSession> current_session();

}  // namespace opmux::detail
