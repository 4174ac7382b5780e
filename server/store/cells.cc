#include "server/store/cells.h"

namespace ablate::server {

const CellLabels& Cells::Numbered(const std::string& sweep, int64_t cell) {
  if (const auto found = read_.find({sweep, cell}); found != read_.end()) return found->second;
  auto row =
      database_.Select("SELECT labels FROM _cell WHERE sweep = ?1 AND cell = ?2", {sweep, cell});
  return read_.try_emplace({sweep, cell}, ParseLabels(row.Only().Text(0))).first->second;
}

std::optional<RunLabel> Cells::LabelOf(const std::string& sweep, int64_t position,
                                       const std::string& run) {
  auto row = database_.Select(
      "SELECT cell, seed FROM _member WHERE sweep = ?1 AND position = ?2 AND run = ?3",
      {sweep, position, run});
  if (!row.Next()) return std::nullopt;
  return RunLabel{Numbered(sweep, row.Integer(0)), row.Integer(1)};
}

bool Cells::HasArm(const std::string& sweep, const std::string& arm) {
  return database_
      .Select("SELECT 1 FROM _cell WHERE sweep = ?1 AND json_extract(labels, '$.arm') = ?2",
              {sweep, arm})
      .Next();
}

}  // namespace ablate::server
