#include "server/service/checks.h"

#include <arpa/inet.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <ranges>
#include <utility>

#include "ablate/variants.h"
#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/rpc/artifact_names.h"
#include "common/study/procedures/procedure.h"
#include "common/study/submission.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr size_t kRunIdDigits = 16;
constexpr size_t kMaxLabelBytes = 16 << 10;
constexpr size_t kMaxMessageBytes = 8 << 10;
constexpr size_t kMaxSubmissionBytes = size_t{2} << 30;
constexpr int64_t kMaxSlots = 1 << 12;
constexpr int64_t kMaxThreads = 1 << 12;
constexpr int64_t kMaxEvaluations = 1 << 10;
constexpr int64_t kMaxStep = int64_t{1} << 40;

// Else a result would be stored under an identity that does not describe it.
void CheckVersions(const RunSpec& spec) {
  RequireSameVersions(spec);
  if (!std::ranges::equal(std::views::keys(spec.variant_versions),
                          std::views::keys(VariantVersions(spec.model))))
    throw BadInput("its variant_versions must name the variants of its layers, and no others");
}

// Other workers' ranks will connect to it. An IPv6 address may end in "%" and an interface.
void CheckAddress(const std::string& address) {
  CheckName("address", address);
  in6_addr parsed{};
  if (inet_pton(AF_INET, address.c_str(), &parsed) != 1 &&
      inet_pton(AF_INET6, address.substr(0, address.find('%')).c_str(), &parsed) != 1) {
    throw BadInput(std::format("address is '{}', but must be a numeric IP address", address));
  }
}

void Check(const Metrics& metrics) {
  for (const auto& [name, value] : metrics) CheckName("a metric's name", name);
}

void Check(const Rendezvous& event) { CheckRange("port", event.port, 1, 65535); }

void Check(const Started& event) {
  CheckRange("step", event.step, 0, kMaxStep);
  CheckName("kernels", event.kernels);
  CheckName("device", event.device);
  if (!event.version.empty()) CheckName("version", event.version);
  if (!event.libtorch.empty()) CheckName("libtorch", event.libtorch);
}

void Check(const Progress& event) {
  CheckRange("step", event.step, 0, kMaxStep);
  Check(event.metrics);
}

void Check(const Checkpointed& event) { CheckRange("step", event.step, 0, kMaxStep); }

void Check(const Evaluated& event) {
  CheckDigest(event.evaluation);
  Check(event.measurements.metrics);
  for (const Indicator& indicator : event.measurements.indicators) {
    CheckName("a mixer's name", indicator.mixer);
    CheckName("an indicator's name", indicator.name);
  }
}

void Check(const Finished& event) {
  CheckRange("step", event.step, 0, kMaxStep);
  Check(event.metrics);
  if (event.model_dir.empty()) return;
  CheckName("model_dir", event.model_dir);
  const std::filesystem::path path = event.model_dir;
  if (path.is_absolute() || std::count(path.begin(), path.end(), "..") > 0) {
    throw BadInput("model_dir must lie within the run's folder");
  }
}

// SQLite's JSON functions do not take the byte-order mark that ParseJson would.
void CheckObject(std::string_view field, const std::string& text) {
  if (text.size() > kMaxLabelBytes || !text.starts_with('{') ||
      text.find('\0') != std::string::npos || !ParseJson(text, field).is_object()) {
    throw BadInput(
        std::format("{} must be a JSON object of {} bytes at most", field, kMaxLabelBytes));
  }
}

CellLabels LabelsOf(const v1::SweepRun& wire, const RunSpec& spec) {
  CellLabels labels = UsualLabels(wire.variant(), wire.placement(), wire.grid(), spec);
  if (!wire.labels().empty()) {
    labels = ParseLabels(wire.labels(), std::move(labels));
    const Json mixers = ParseJson(labels.layer_mixers, "layer_mixers");
    if (!labels.layer_mixers.starts_with('[') || std::ssize(mixers) != spec.model.layers() ||
        !std::ranges::all_of(mixers, &Json::is_string)) {
      throw BadInput("layer_mixers must be a JSON list with a name for each layer");
    }
  }
  CheckName("variant", labels.variant);
  CheckName("placement", labels.placement, kMaxLabelBytes);
  CheckName("arm", labels.arm, 2 * kMaxLabelBytes);
  CheckObject("grid", labels.grid);
  CheckObject("tuned", labels.tuned);
  CheckObject("rung", labels.rung);
  return labels;
}

}  // namespace

void CheckRange(std::string_view field, int64_t value, int64_t low, int64_t high) {
  if (value < low || value > high) {
    throw BadInput(std::format("{} is {}, but must be from {} to {}", field, value, low, high));
  }
}

void CheckName(std::string_view field, std::string_view name, size_t max_bytes) {
  if (name.empty() || name.size() > max_bytes || OneLine(name) != name) {
    throw BadInput(std::format("{} must be 1 to {} bytes of text without control characters", field,
                               max_bytes));
  }
}

void Check(const WorkerId& worker) {
  CheckName("worker", worker.name);
  CheckName("incarnation", worker.incarnation);
}

void Check(const Offer& offer) {
  CheckName("host", offer.host);
  CheckRange("slots", offer.slots, 1, kMaxSlots);
  CheckRange("threads_per_slot", offer.threads_per_slot, 1, kMaxThreads);
  if (offer.device != kCpu && offer.device != kCuda) throw BadInput("device must be cpu or cuda");
  if (!offer.device_model.empty()) CheckName("device_model", offer.device_model);
  if (!offer.address.empty()) CheckAddress(offer.address);
  if (!offer.allocation.empty()) CheckName("allocation", offer.allocation);
  if (!offer.version.empty()) CheckName("version", offer.version);
}

Event ParseCheckedEvent(std::string_view line) {
  Event event;
  try {
    event = ParseEvent(line);
  } catch (const Error& error) {
    throw BadInput(error.what());
  }
  std::visit([](const auto& kind) { Check(kind); }, event);
  if (auto* finished = std::get_if<Finished>(&event)) {
    finished->message = Abridged(finished->message, kMaxMessageBytes);
  }
  return event;
}

void SubmissionReader::AddSuite(std::vector<std::string> digests) {
  CheckRange("the number of a run's evaluations", std::ssize(digests), 1, kMaxEvaluations);
  for (const std::string& digest : digests) {
    if (!datasets_.Add(digest, Datasets::Kind::kEvaluation)) {
      throw BadInput(std::format("the evaluation {} has not been sent", digest));
    }
    bytes_ += digest.size();
  }
  CheckRange("the size of the sweep", static_cast<int64_t>(bytes_), 0, kMaxSubmissionBytes);
  suites_.emplace_back(std::move(digests));
}

void SubmissionReader::Add(const v1::SweepRun& run) {
  bytes_ += run.ByteSizeLong();
  if (std::ssize(runs_) == kMaxRunsInSweep || bytes_ > kMaxSubmissionBytes) {
    throw BadInput(std::format("a sweep may have {} runs and {} GiB of specs at most; split it",
                               kMaxRunsInSweep, kMaxSubmissionBytes >> 30));
  }
  try {
    CheckRange("its suite", run.suite(), 0, std::ssize(suites_) - 1);
    runs_.push_back(Define(run));
    runs_.back().evaluations = suites_[run.suite()];
  } catch (const BadInput& error) {
    throw BadInput(std::format("run {} of the sweep: {}", runs_.size() + 1, error.what()));
  }
}

void SubmissionReader::Check(const Design& design) const {
  std::vector<CellLabels> cells;
  std::map<uint64_t, std::string_view> stages;
  cells.reserve(seeds_.size());
  for (const auto& [labels, seeds] : seeds_) cells.push_back(labels);
  CheckDesign(design, cells);
  for (const auto& [labels, seeds] : seeds_) {
    for (const uint64_t seed : seeds) {
      if (stages.try_emplace(seed, labels.stage).first->second == labels.stage) continue;
      const bool tunes = labels.stage != kSearchStage && stages.at(seed) != kSearchStage;
      throw BadInput(
          std::format("seed {} is used {}, which would flatter the chosen {}", seed,
                      tunes ? "for tuning and for verdicts" : "for a search and in another stage",
                      tunes ? "values" : "placement"));
    }
  }
  if (!design.search) return;
  const std::set<uint64_t> of_search(design.search->seeds.begin(), design.search->seeds.end());
  for (const SearchedCell& cell : design.search->cells) {
    CellLabels trials = cell.labels;
    trials.stage = kSearchStage;
    if (seeds_.contains(trials) && seeds_.at(trials) == of_search) continue;
    throw BadInput("each cell of a search needs a run of stage search on each of its seeds");
  }
}

RunDefinition SubmissionReader::Define(const v1::SweepRun& wire) {
  if (runs_.empty() || wire.execution() != execution_text_) {
    execution_ = ParseExecution(wire.execution());
    execution_text_ = wire.execution();
  }
  const RunSpec spec = ParseRunSpec(wire.spec());
  CheckVersions(spec);
  if (!std::in_range<int64_t>(spec.seed)) {
    throw BadInput("its seed must be below 2^63, as SQL's integers are");
  }
  if (!spec.probe && !datasets_.Add(spec.dataset)) {
    throw BadInput(std::format("its dataset {} has not been sent", spec.dataset));
  }
  if (const std::string& weights = spec.model.init_from;
      !weights.empty() && !datasets_.Add(weights, Datasets::Kind::kInitialWeights)) {
    throw BadInput(std::format("its initial weights {} have not been sent", weights));
  }

  auto& [like, labels] = cells_[{wire.variant(), wire.placement(), wire.grid(), wire.labels()}];
  like.seed = spec.seed;
  if (like != spec) {
    labels = std::make_shared<CellLabels>(LabelsOf(wire, spec));
    like = spec;
  }
  RunDefinition run = DefineRun(labels, spec, execution_);
  run.id = DigestOf(run.spec).substr(0, kRunIdDigits);  // As RunId, which would serialize it again.
  if (!IsSearched(*labels) && !ids_.insert(run.id).second) {
    throw BadInput("it is the same as an earlier one");
  }
  if (!seeds_[*labels].insert(spec.seed).second) {
    throw BadInput("it has the labels and the seed of an earlier one; tell them apart in `grid`");
  }
  return run;
}

}  // namespace ablate::server
