#include "client/sweep/eval_section.h"

#include <cctype>
#include <format>

#include "client/sweep/file_keys.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

constexpr size_t kMaxContexts = 64;
constexpr size_t kMaxTasks = 256;

// A flag or a count.
int64_t ReadIndicators(const Node& node, std::string_view key) {
  const std::string_view text = Trim(node.text);
  if (!text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) == 0) {
    return ReadSetting(key, node).value;
  }
  return ReadFlag(node, key) ? EvalSection().indicator_sequences : 0;
}

void CheckLength(const Entry& entry, size_t length, size_t most) {
  if (length > most) entry.where.Fail(std::format("{} may list at most {}", entry.key, most));
}

}  // namespace

void ReadEvalKey(const Entry& entry, EvalSection& eval) {
  const auto& [key, where, value] = entry;
  if (key == "eval.indicators") {
    eval.indicator_sequences = ReadIndicators(value, key);
    return;
  }
  if (key == "eval.tasks") {
    eval.tasks = ReadNames(value, key);
    for (Node& task : eval.tasks) task.text = ReadText(task, "a task");
    CheckLength(entry, eval.tasks.size(), kMaxTasks);
    return;
  }
  eval.needs_tasks = entry;
  if (key == "eval.task_dir") {
    eval.task_dir = UserPath{ReadText(value, key), value.where};
  } else if (key == "eval.limit") {
    eval.limit = Fold(value.text) == "all" ? 0 : ReadSetting(key, value).value.get<int64_t>();
  } else if (!value.is_list() || !value.items.empty()) {
    for (const Node& item : ReadList(value, key)) {
      eval.contexts.emplace(ReadSetting(key, item).value.get<int64_t>(), item.where);
    }
    CheckLength(entry, eval.contexts.size(), kMaxContexts);
  }
}

}  // namespace ablate::sweep
