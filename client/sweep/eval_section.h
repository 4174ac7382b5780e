#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/file_keys.h"
#include "client/sweep/paths.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

inline constexpr std::string_view kEvalPrefix = "eval.";

// What to measure on every run of a sweep. It is no part of a run's identity.
struct EvalSection {
  std::vector<Node> tasks;  // Their names as typed, which only the task folder can confirm.
  std::optional<UserPath> task_dir;
  std::map<int64_t, Location> contexts;
  int64_t limit = 0;  // 0 is every row.
  int64_t indicator_sequences = DefaultOf("eval.indicators");
  std::optional<Entry> needs_tasks;  // A key that means nothing without any.
};

// The entry's key is one of eval's. Throws BadInput for a value that does not suit it.
void ReadEvalKey(const Entry& entry, EvalSection& eval);

}  // namespace ablate::sweep
