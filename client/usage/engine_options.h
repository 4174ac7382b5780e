#pragma once

#include <string>

#include "client/commands/engine_call.h"
#include "client/usage/arguments.h"

namespace ablate::usage {

inline void AddEngineOptions(Arguments& arguments, EngineOptions& options) {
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

}  // namespace ablate::usage
