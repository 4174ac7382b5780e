#include "worker/engine/python/environment.h"

#include <torch/version.h>
#include <unistd.h>

#include <cstdlib>
#include <format>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/process.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPythonVariable = "ABLATE_PYTHON";
#ifdef ABLATE_CUDA
constexpr bool kEngineHasCuda = true;
#else
constexpr bool kEngineHasCuda = false;
#endif

[[noreturn]] void ThrowWithoutPython(const std::string& cause) {
  throw Error(std::format(
      "Python variants need the optional Python component, and {}. In a checkout use "
      "scripts/ablate, which installs it; otherwise `scripts/install --python PREFIX` or the conda "
      "package ablate-python; or set {} to an environment with PyTorch {}",
      cause, kPythonVariable, TORCH_VERSION));
}

fs::path PythonProgram(const fs::path& prefix) {
  if (const char* chosen = std::getenv(kPythonVariable); chosen && *chosen) {
    const fs::path program = fs::is_directory(chosen) ? fs::path(chosen) / "bin/python" : chosen;
    if (!fs::exists(program))
      ThrowWithoutPython(std::format("{}, from {}, is missing", program.string(), kPythonVariable));
    return fs::absolute(program);
  }
  for (const fs::path& program : {prefix / "python/bin/python", prefix / "bin/python"}) {
    if (fs::exists(program)) return program;
  }
  ThrowWithoutPython("it is not installed");
}

// Empty if the script could not be started.
std::string OutputOfScript(const fs::path& program, const fs::path& script) try {
  return RunToEnd({.program = program, .arguments = {"-I", script}, .err = STDERR_FILENO})->out;
} catch (const Error&) {
  return "";
}

std::string BuildName(std::string_view version, bool cuda) {
  return std::format("{} {} CUDA", version, cuda ? "with" : "without");
}

}  // namespace

PythonEnvironment FindPython() {
  const fs::path prefix = SiblingProgram("ablate-engine").parent_path().parent_path();
  const fs::path modules = prefix / "share/ablate/python";
  const fs::path script = modules / "ablate_mixer/_describe.py";
  if (!fs::exists(script)) throw Error(script.string() + " is missing; install ablate again");

  const fs::path program = PythonProgram(prefix);
  const Json found =
      Json::parse(OutputOfScript(program, script), nullptr, /*allow_exceptions=*/false);
  if (!found.is_object()) ThrowWithoutPython(program.string() + " does not run as Python 3");
  const std::string version = found.at("torch");
  if (version.empty()) ThrowWithoutPython(program.string() + " has no PyTorch");
  if (version != TORCH_VERSION || found.at("cuda") != kEngineHasCuda) {
    ThrowWithoutPython(std::format(
        "{} has PyTorch {}, which does not match the engine's LibTorch {}", program.string(),
        BuildName(version, found.at("cuda")), BuildName(TORCH_VERSION, kEngineHasCuda)));
  }
  return {program, found.at("library").get<std::string>(), modules};
}

}  // namespace ablate
