// Tuning sessions: which mode and cache are in force, and which tasks have a winner. The public class Autotuner only
// begins and ends one, and so is implemented in session.cpp.
#pragma once

#include <opmux/tuning.h>

#include <atomic>
#include <map>
#include <memory>
#include <set>

#include "results.h"

namespace opmux::detail {

/// The mode and the cache of one Autotuner, or those that the environment sets. Any thread may call any member. An
/// unusable cache gives a warning, never an exception.
class TuningSession {
 public:
  /// Without `keeps_results`, results() stays empty, so that a long-lived process does not accumulate them.
  TuningSession(TuningOptions options, bool keeps_results);

  const TuningOptions& options() const { return options_; }
  /// Whether tasks without a result are timed. It turns false once the cache proves unusable.
  bool is_timing() const { return is_timing_.load(); }
  /// False if no task can have or get a result, in which case building a Task is a waste of time.
  bool has_work();

  /// The index of the winner among the task's candidates, if it is known. It may be that of other inputs nearby.
  std::optional<size_t> find_winner(const Task& task);
  /// Whether the task still lacks a result, and one could be stored. To find out, it locks the cache as a writer would,
  /// creating its folder, and reads it again.
  bool needs_timing(const Task& task);
  /// For each candidate, the nanoseconds that need not be measured again.
  std::vector<std::optional<int64_t>> earlier_times(const Task& task);
  void store(const Task& task, const CacheRecord& record);
  /// Makes the session read the file again when it next needs it.
  void refresh();

  std::vector<TuningResult> results() const;
  /// From now on, results() is as if the session had just begun.
  void forget_results();

 private:
  /// What has been read of the file.
  struct Stored {
    KnownResults results;
    CachePosition position;
  };

  std::shared_ptr<Stored> stored();
  CachePosition catch_up(Stored& stored) const;
  /// The caller holds the StateLock, for both.
  const KnownResults& usable(const Stored& stored) const;
  void report(const Task& task, const CacheRecord& record, bool from_cache);
  void stop_timing(const Error& error);

  TuningOptions options_;
  const bool keeps_results_;
  std::atomic<bool> is_timing_;

  // Guarded by the StateLock. No file is touched and no handler is called while it is held.
  std::shared_ptr<Stored> stored_;
  /// What a session that retunes has measured.
  KnownResults retuned_;
  /// By identity. A task keeps its own result for the whole session, whatever other processes write to the cache.
  std::map<std::string, size_t> winners_;
  /// The identities of `results_`.
  std::set<std::string> reported_;
  std::vector<TuningResult> results_;
};

/// The session of the newest Autotuner, or else the environment's. Throws if OPMUX_TUNING names no mode.
std::shared_ptr<TuningSession> current_session();

/// Warns only the first time that the process names `subject`. The caller must hold no lock.
void warn_once(const std::string& subject, const std::string& message);

}  // namespace opmux::detail
