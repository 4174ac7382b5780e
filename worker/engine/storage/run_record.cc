#include "worker/engine/storage/run_record.h"

#include <format>
#include <sstream>

#include "common/base/checksum.h"
#include "common/base/files.h"
#include "common/base/format_version.h"
#include "common/core/stored_model.h"

namespace ablate {
namespace {

constexpr int kRecordFormat = 1;

// JSON Lines: this heading, then the events.
std::filesystem::path PathOf(const AttemptSpec& spec) { return spec.run_dir / kRecordFile; }

std::string Heading(const AttemptSpec& spec, std::string_view events) {
  return std::format("{{\"checksum\":\"{:016x}\",\"format\":{},\"run\":{}}}\n", Checksum(events),
                     kRecordFormat, Serialize(spec.run));
}

}  // namespace

void WriteRunRecord(const AttemptSpec& spec, const RunRecord& record) {
  std::string events;
  for (const Progress& progress : record.curves) events += Serialize(progress) + "\n";
  Json finished = ParseJson(Serialize(record.finished), "the run's end");
  if (const std::string& model = record.finished.model_dir; !model.empty()) {
    finished[kModelChecksumsKey] = ChecksumsOfModel(spec.run_dir / model);
  }
  events += DumpJson(finished) + "\n";
  std::filesystem::create_directories(spec.run_dir);
  WriteFileAtomically(PathOf(spec), Heading(spec, events) + events);
}

std::optional<RunRecord> ReadRunRecord(const AttemptSpec& spec) {
  if (!std::filesystem::exists(PathOf(spec))) return std::nullopt;
  const std::string text = ReadFile(PathOf(spec));
  const size_t end_of_heading = text.find('\n');
  const Json heading =
      Json::parse(text.substr(0, end_of_heading), nullptr, /*allow_exceptions=*/false);
  RefuseNewerFormat(heading, "format", kRecordFormat, PathOf(spec).string());
  const std::string events = text.substr(end_of_heading + 1);
  if (!text.starts_with(Heading(spec, events))) return std::nullopt;

  RunRecord record;
  std::istringstream lines(events);
  for (std::string line; std::getline(lines, line);) {
    const Event event = ParseEvent(line);
    if (const auto* progress = std::get_if<Progress>(&event)) {
      record.curves.push_back(*progress);
    } else {
      record.finished = std::get<Finished>(event);
    }
  }
  const std::filesystem::path model = spec.run_dir / record.finished.model_dir;
  if (!std::filesystem::exists(model) || DamagedFileOfModel(model)) return std::nullopt;
  return record;
}

}  // namespace ablate
