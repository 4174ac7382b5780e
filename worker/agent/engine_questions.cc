#include "worker/agent/engine_questions.h"

#include <sys/mman.h>

#include <format>
#include <optional>
#include <thread>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/process.h"

namespace ablate {
namespace {

// Unlike a pipe, it never fills up.
Descriptor OpenCapture() {
  Descriptor file(memfd_create("engine", MFD_CLOEXEC));
  if (!file) ThrowSystemError("create", "a file in memory");
  return file;
}

// Libraries may have printed before the engine did.
std::string LastLineCaptured(const Descriptor& file) {
  std::string text = ReadFile(std::format("/proc/self/fd/{}", file.get()));
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text.substr(text.rfind('\n') + 1);
}

template <typename Read>
auto AskEngine(Command command, std::optional<std::chrono::seconds> patience, const Read& read) {
  const std::string name = std::format("`ablate-engine {}`", command.arguments.front());
  const Descriptor output = OpenCapture();
  const Descriptor errors = OpenCapture();
  command.out = output.get();
  command.err = errors.get();
  const auto start = std::chrono::steady_clock::now();
  ChildProcess engine(command);
  while (patience && !engine.Poll()) {
    if (std::chrono::steady_clock::now() - start > *patience) {
      throw Error(std::format("{} gave no answer within {} s", name, patience->count()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (const ExitStatus status = engine.Wait(); status.code != 0 || status.signal != 0) {
    const std::string complaint = LastLineCaptured(errors);
    throw Error(std::format("{} {}{}{}", name, status.Describe(), complaint.empty() ? "" : ": ",
                            complaint));
  }
  const std::string answer = LastLineCaptured(output);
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
