#include "runtime/profiler.h"

#include "core/fail.h"
#include "core/lock.h"
#include "fusible/profile.h"

namespace fusible {

using namespace detail;

namespace {

constinit thread_local double evaluating = 0;  // the seconds that this thread's evaluations have taken

struct Collected {
  std::map<std::pair<std::string, std::int32_t>, Profile::Kernel> kernels;
  std::map<std::pair<std::string_view, std::int32_t>, Profile::Evaluation> evaluations;

  // Pending nodes may outlive a profile, so sources keep their numbers. There is one for each line of code at most.
  std::vector<std::string> sources{""};
  std::map<std::string, std::int32_t> numbers{{"", 0}};
};

Collected& collected() {
  static auto* instance = new Collected;  // never destroyed: it is used during exit
  return *instance;
}

template <class Row, class Key>
std::vector<Row> slowest_first(const std::map<Key, Row>& rows) {
  std::vector<Row> list;
  list.reserve(rows.size());
  for (const auto& [key, row] : rows) list.emplace_back(row).source = collected().sources[key.second];
  std::ranges::stable_sort(list, std::greater{}, &Row::seconds);
  return list;
}

}  // namespace

std::int32_t detail::current_source() {
  if (SourceScope::given != 0) return SourceScope::given;
  Collected& all = collected();
  const auto [entry, is_new] = all.numbers.try_emplace(EngineLock::caller(), all.sources.size());
  if (is_new) all.sources.push_back(entry->first);
  return entry->second;
}

Stopwatch::Stopwatch() : evaluating_before_(evaluating) {}

double Stopwatch::seconds() const {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  return elapsed.count() - (evaluating - evaluating_before_);
}

void Stopwatch::report_kernel(std::string ops, std::int32_t source, std::int64_t bytes, double taken) {
  Profile::Kernel& row = collected().kernels[{ops, source}];
  row = {std::move(ops), {}, row.calls + 1, row.seconds + taken, row.bytes + bytes};
}

void Stopwatch::report_step(const Plan::Step& step, std::int32_t source) const {
  const double taken = seconds();
  report_kernel(summary(step), source, step.bytes_read + step.bytes_written, taken);
}

void Stopwatch::report_library_call(std::string_view name, std::int64_t bytes) const {
  const double taken = seconds();
  report_kernel(std::string(name), current_source(), bytes, taken);
}

void Stopwatch::report_evaluation(std::string_view cause) const {
  const double taken = seconds();
  Profile::Evaluation& row = collected().evaluations[{cause, current_source()}];
  row = {std::string(cause), {}, row.calls + 1, row.seconds + taken};
  evaluating += taken;
}

void start_profile(std::string (*locate)()) {
  const EngineLock lock;
  if (is_profiling.exchange(true)) fail<ValueError>("profile: a profile is already running");
  EngineLock::watch_callers(locate);
}

Profile stop_profile() {
  const EngineLock lock;
  if (!is_profiling.exchange(false)) fail<ValueError>("profile: no profile is running");
  EngineLock::watch_callers(nullptr);
  return {slowest_first(std::exchange(collected().kernels, {})),
          slowest_first(std::exchange(collected().evaluations, {}))};
}

}  // namespace fusible
