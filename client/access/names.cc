#include "client/access/names.h"

#include <algorithm>
#include <format>

#include "client/render/values.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

constexpr size_t kNamesListed = 8;

std::string FirstFew(std::vector<std::string> names) {
  if (names.size() <= kNamesListed) return Join(names);
  const size_t more = names.size() - kNamesListed;
  names.resize(kNamesListed);
  return std::format("{} and {} more", Join(names), more);
}

std::vector<std::string> SweepNames(const Reader& read) {
  return FirstColumn(read("SELECT DISTINCT sweep FROM runs ORDER BY sweep", {}));
}

// The runs that sweeps have dropped are among them, because their attempts stay.
std::vector<std::string> RunsStartingWith(const Reader& read, const std::string& prefix,
                                          int64_t limit) {
  return FirstColumn(read(R"(
      SELECT run FROM runs WHERE run >= ?1 AND run < ?1 || '~' UNION
      SELECT run FROM attempts WHERE run >= ?1 AND run < ?1 || '~' ORDER BY run LIMIT ?2)",
                          {prefix, limit}));
}

// The ids whose start is nearest to what was typed.
std::vector<std::string> NearRuns(const Reader& read, const std::string& typed) {
  constexpr int64_t kMostCompared = 100'000;
  if (typed.size() < 3) return {};  // Every id would be near.
  std::vector<std::string> ids = RunsStartingWith(read, "", kMostCompared);
  std::vector<std::string> starts;
  starts.reserve(ids.size());
  for (const std::string& id : ids) starts.push_back(id.substr(0, typed.size()));
  const std::optional<std::string> nearest = Nearest(typed, starts);
  std::erase_if(ids, [&](const std::string& id) { return !nearest || !id.starts_with(*nearest); });
  return ids;
}

[[noreturn]] void RefuseUnknownRun(const Reader& read, const std::string& typed) {
  const std::vector<std::string> sweeps = SweepNames(read);
  if (std::ranges::count(sweeps, typed) > 0) {
    throw BadInput(
        std::format("{0} is a sweep, not a run; `ablate status {0}` lists its runs", typed));
  }
  std::string hint = "`ablate status SWEEP` lists the runs of a sweep";
  if (const std::optional<std::string> nearest = Nearest(typed, sweeps)) {
    hint = "the nearest name is that of sweep " + *nearest;
  } else if (const std::vector<std::string> runs = NearRuns(read, typed); !runs.empty()) {
    hint = "did you mean " + FirstFew(runs) + "?";
  }
  throw BadInput(std::format("unknown run {}; {}", Quote(typed), hint));
}

}  // namespace

bool IsSweep(const Reader& read, const std::string& name) {
  return !read("SELECT 1 FROM runs WHERE sweep = ?1 LIMIT 1", {name}).rows.empty();
}

void RequireSweep(const Reader& read, const std::string& name) {
  if (IsSweep(read, name)) return;
  const std::vector<std::string> sweeps = SweepNames(read);
  if (sweeps.empty()) {
    throw BadInput(std::format("unknown sweep {}; none has been submitted", Quote(name)));
  }
  // People also give the sweep's file where its name belongs.
  std::optional<std::string> nearest = Nearest(name, sweeps);
  if (!nearest) nearest = Nearest(std::filesystem::path(name).stem().string(), sweeps);
  throw BadInput(UnknownName("sweep", name, nearest, {FirstFew(sweeps)}));
}

std::string ResolveRun(const Reader& read, const std::string& prefix) {
  std::vector<std::string> runs = RunsStartingWith(read, LowerCase(prefix), kNamesListed + 1);
  if (runs.empty()) RefuseUnknownRun(read, prefix);
  if (runs.size() == 1) return runs.front();
  if (runs.size() > kNamesListed) runs.back() = "and more";
  throw BadInput(
      std::format("{} fits several runs; give more of the id: {}", Quote(prefix), Join(runs)));
}

std::string StateOfRun(const Reader& read, const std::string& run) {
  const Table found = read(
      "SELECT state FROM runs WHERE run = ?1 ORDER BY state = 'succeeded', state = 'cancelled' "
      "LIMIT 1",
      {run});
  return found.rows.empty() ? "" : TextOf(found.rows[0][0]);
}

}  // namespace ablate
