#include "client/access/attempt_notes.h"

#include <format>

#include "client/render/text.h"
#include "client/render/values.h"
#include "common/study/statistics/speeds.h"

namespace ablate {

std::vector<std::string> FallbackNotes(const Reader& read, const std::string& sweep) {
  std::vector<std::string> notes = FirstColumn(read(R"(
      SELECT fallback FROM attempts AS a
      WHERE fallback IS NOT NULL AND CASE ?1 WHEN '' THEN outcome IS NULL
          ELSE EXISTS (SELECT 1 FROM runs WHERE run = a.run AND sweep = ?1) END
      GROUP BY fallback ORDER BY min(started_at) LIMIT 5)",
                                                    {sweep}));
  for (std::string& note : notes) {
    note = std::format("Some runs did without tuned kernels or graph replay: {}", Printable(note));
  }
  return notes;
}

std::vector<std::string> MissingSpeedNotes(const Reader& read, const std::string& sweep,
                                           const std::string& metric) {
  if (!IsSpeed(metric)) return {};
  // A Python variant has no speed but that of its training, shared or not.
  const Table lacking = read(R"(
      SELECT count(*) FROM runs AS r
      WHERE sweep = ?1 AND model_dir IS NOT NULL
        AND (?2 = 'tokens_per_second' OR
             NOT instr(json_extract(spec, '$.model.layer_mixers'), '"python"'))
        AND EXISTS (SELECT 1 FROM attempts WHERE run = r.run AND kind = 'training' AND shared_gpu)
        AND run NOT IN (SELECT run FROM results WHERE sweep = ?1 AND metric = ?2))",
                             {sweep, metric});
  const int64_t runs = IntegerOf(lacking.rows.at(0).at(0));
  if (runs == 0) return {};
  return {std::format("no speed for {} that shared a GPU", Counted(runs, "run"))};
}

}  // namespace ablate
