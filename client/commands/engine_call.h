#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "client/usage/arguments.h"
#include "common/base/process.h"

// The engine's commands, as the client calls them. Only the engine needs LibTorch.
namespace ablate {

// What is empty is left to the engine.
struct EngineOptions {
  std::string kernels;
  std::string device;
  std::string precision;
  bool allow_code = false;  // Lets the folder's Python variant run.
};

void AddEngineOptions(Arguments& arguments, EngineOptions& options);

std::vector<std::string> EngineArguments(const std::string& command,
                                         const std::filesystem::path& model,
                                         const EngineOptions& options);

// The file in which the engine finds a call's input.
inline constexpr const char* kEngineInput = "/dev/fd/3";

// Hands over each line that the engine prints, as it comes. The engine explains its own failures on
// standard error.
ExitStatus RunEngine(std::vector<std::string> arguments, std::string_view input,
                     const std::function<void(std::string_view)>& on_line);

// The same for a command on a model folder. Returns the exit code, and throws Error for a signal.
int CallEngine(const std::string& command, const std::filesystem::path& model,
               const EngineOptions& options, const std::vector<std::string>& arguments,
               std::string_view input, const std::function<void(std::string_view)>& on_line);

}  // namespace ablate
