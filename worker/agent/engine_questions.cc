#include "worker/agent/engine_questions.h"

#include <format>
#include <optional>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/process.h"
#include "common/base/strings.h"

namespace ablate {
namespace {

template <typename Read>
auto AskEngine(const Command& command, std::optional<std::chrono::seconds> patience,
               const Read& read) {
  const std::string name = std::format("`ablate-engine {}`", command.arguments.front());
  const std::optional<ProgramOutput> output = RunToEnd(command, patience);
  if (!output) throw Error(std::format("{} gave no answer within {} s", name, patience->count()));
  // Libraries may have printed before the engine did.
  if (const ExitStatus status = output->status; status.code != 0 || status.signal != 0) {
    const std::string_view complaint = LastLine(output->err);
    throw Error(std::format("{} {}{}{}", name, status.Describe(), complaint.empty() ? "" : ": ",
                            complaint));
  }
  const std::string_view answer = LastLine(output->out);
  try {
    return read(ParseJson(answer, name));
  } catch (const std::exception&) {
    throw Error(std::format("{} gave an answer that this ablate cannot read: '{}'", name, answer));
  }
}

}  // namespace

Devices AskForDevices(const std::filesystem::path& engine) {
  return AskEngine({.program = engine, .arguments = {"devices"}}, std::nullopt,
                   [](const Json& answer) {
                     return Devices{.gpus = answer.at("gpus"),
                                    .memory_bytes = answer.value("memory_bytes", 0.0),
                                    .problem = answer.value("problem", "")};
                   });
}

KernelProof AskForProof(const std::filesystem::path& engine, const std::string& gpu,
                        const std::string& precision, std::chrono::seconds patience) {
  return AskEngine({.program = engine,
                    .arguments = {"prove", "--device", "cuda", "--precision", precision},
                    .environment = {{"CUDA_VISIBLE_DEVICES", gpu}}},
                   patience, [](const Json& answer) {
                     return KernelProof{.kernels = answer.at("kernels"),
                                        .replay = answer.at("replay"),
                                        .fallback = answer.at("fallback")};
                   });
}

}  // namespace ablate
