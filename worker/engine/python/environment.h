#pragma once

#include <filesystem>

namespace ablate {

struct PythonEnvironment {
  std::filesystem::path program;  // bin/python
  std::filesystem::path library;  // libpython
  std::filesystem::path modules;  // The folder that holds ablate_mixer.
};

// ABLATE_PYTHON, or else `python` beside the engine's folder, or else the engine's own prefix.
// Throws Error, with the remedy, if there is none or its PyTorch is not the engine's LibTorch.
PythonEnvironment FindPython();

}  // namespace ablate
