#include "client/commands/engine_call.h"

#include <sys/mman.h>
#include <unistd.h>

#include <format>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/core/stored_model.h"
#include "worker/agent/engine_command.h"

namespace ablate {
namespace {

static_assert(kExtraDescriptor == 3, "kEngineInput names it");

// It needs no folder, and leaves nothing behind.
Descriptor FileInMemory(std::string_view bytes) {
  Descriptor file(memfd_create("input", MFD_CLOEXEC));
  if (!file) ThrowSystemError("create", "the engine's input");
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0) ThrowSystemError("write", "the engine's input");
    bytes.remove_prefix(written);
  }
  return file;
}

}  // namespace

void AddEngineOptions(Arguments& arguments, EngineOptions& options) {
  const auto into = [](std::string& text) { return [&text](const auto& value) { text = value; }; };
  arguments.AddChoice("--kernels", "Which form of the operations to run", {"tuned", "portable"},
                      into(options.kernels));
  arguments.AddChoice("--device", "Where to compute", {"auto", "cpu", "cuda"},
                      into(options.device));
  arguments.AddChoice("--precision", "The precision to compute in", {"float32", "bf16"},
                      into(options.precision));
  arguments.AddSwitch("--allow-code", "Runs the Python variant that the folder holds",
                      options.allow_code);
}

std::vector<std::string> EngineArguments(const std::string& command,
                                         const std::filesystem::path& model,
                                         const EngineOptions& options) {
  RequireIntactModel(model);
  // A folder whose name starts with a dash must not be read as an option.
  const std::string prefix = model.string().starts_with('-') ? "./" : "";
  std::vector<std::string> arguments = {command, prefix + model.string()};
  const auto pass_on = [&](const char* flag, const std::string& value) {
    if (!value.empty()) arguments.insert(arguments.end(), {flag, value});
  };
  pass_on("--kernels", options.kernels);
  pass_on("--device", options.device);
  pass_on("--precision", options.precision);
  if (options.allow_code) arguments.emplace_back("--allow-code");
  return arguments;
}

ExitStatus RunEngine(std::vector<std::string> arguments, std::string_view input,
                     const std::function<void(std::string_view)>& on_line) {
  const Descriptor input_file = FileInMemory(input);
  Pipe output = OpenPipe();
  ChildProcess engine({.program = FindEngine(),
                       .arguments = std::move(arguments),
                       .out = output.write_end.get(),
                       .err = STDERR_FILENO,
                       .extra = input_file.get()});
  output.write_end = Descriptor();

  std::string pending;
  ReadInPieces(std::format("/dev/fd/{}", output.read_end.get()), [&](std::string_view piece) {
    for (const char c : piece) {
      if (c == '\n') {
        on_line(std::exchange(pending, {}));
      } else {
        pending += c;
      }
    }
  });
  return engine.Wait();
}

int CallEngine(const std::string& command, const std::filesystem::path& model,
               const EngineOptions& options, const std::vector<std::string>& arguments,
               std::string_view input, const std::function<void(std::string_view)>& on_line) {
  std::vector<std::string> all = EngineArguments(command, model, options);
  all.insert(all.end(), arguments.begin(), arguments.end());
  const ExitStatus status = RunEngine(std::move(all), input, on_line);
  if (status.signal != 0) throw Error("the engine " + status.Describe());
  return status.code;
}

}  // namespace ablate
