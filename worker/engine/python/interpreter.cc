#include "worker/engine/python/interpreter.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ext/stdio_filebuf.h>
#include <format>
#include <iostream>

#include "common/base/error.h"
#include "common/base/files.h"
#include "worker/engine/python/environment.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

// From here on only std::cout reaches standard output. All that a mixer, a library of its or a
// child process prints goes to standard error.
void ReserveStandardOutput() {
  std::cout.flush();
  const int reserved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  if (reserved < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    ThrowSystemError("write", "standard output");
  // Never destroyed, as std::cout is not.
  std::cout.rdbuf(new __gnu_cxx::stdio_filebuf<char>(reserved, std::ios::out));
}

// A run's result must follow from its spec alone.
void IsolateFromTheUsersSettings() {
  unsetenv("PYTHONHOME");
  unsetenv("PYTHONPATH");
  unsetenv("PYTHONOPTIMIZE");
  setenv("PYTHONNOUSERSITE", "1", /*replace=*/1);
  setenv("PYTHONHASHSEED", "0", /*replace=*/1);
  // What is scripted runs as plain Python. TorchScript cannot compile calls into the engine, and
  // optimises a function after its first calls, so that a resumed run would round differently.
  setenv("PYTORCH_JIT", "0", /*replace=*/1);
  // Without this, the gradient of an indexed table is summed in an order that changes.
  if (!at::globalContext().deterministicAlgorithms())
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
}

// Importing PyTorch makes many objects and no garbage, so looking for some is wasted time.
constexpr std::string_view kStartScript = R"(
import gc, sys
gc.disable()
sys.path.insert(0, {})
import ablate_mixer._host
ablate_mixer._host.start()
gc.freeze()
gc.enable()
)";

// It is never shut down: tensors that outlive main may belong to Python objects.
class Interpreter {
 public:
  Interpreter() : environment_(FindPython()), library_(Load()), call_(Start()) {}

  PythonAnswer Call(const Json& request, const std::vector<at::Tensor>& tensors) const {
    ForgetError();
    std::vector<c10::IValue> stack = {DumpJson(request), tensors};
    call_.callBoxed(stack);
    return {Json::parse(stack[0].toStringRef()), stack[1].toTensorVector()};
  }

 private:
  // Extension modules expect Python's symbols to be global.
  void* Load() const {
    void* library = dlopen(environment_.library.c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (!library) {
      throw Error(std::format("cannot embed {}: {}; use a Python that has its shared library",
                              environment_.program.string(), dlerror()));
    }
    return library;
  }

  template <typename Signature>
  Signature* Function(const char* name) const {
    void* function = dlsym(library_, name);
    if (!function) {
      throw Error(std::format("{} lacks {}; use Python 3.11", environment_.library.string(), name));
    }
    return reinterpret_cast<Signature*>(function);
  }

  c10::OperatorHandle Start() const {
    ReserveStandardOutput();
    IsolateFromTheUsersSettings();
    // Python's `signal` module takes SIGINT when it is imported.
    struct sigaction interrupt{};
    sigaction(SIGINT, nullptr, &interrupt);

    // From its program, Python finds its prefix or its virtual environment.
    Function<void(const wchar_t*)>("Py_SetProgramName")(Function<wchar_t*(const char*, size_t*)>(
        "Py_DecodeLocale")(environment_.program.c_str(), nullptr));
    Function<void(int)>("Py_InitializeEx")(/*install_signal_handlers=*/0);
    NoteWork();
    const std::string script = std::format(kStartScript, DumpJson(environment_.modules.string()));
    const int status =
        Function<int(const char*, void*)>("PyRun_SimpleStringFlags")(script.c_str(), nullptr);
    Function<void*()>("PyEval_SaveThread")();
    sigaction(SIGINT, &interrupt, nullptr);
    NoteWork();
    if (status != 0) {
      throw Error(std::format(
          "{} cannot import PyTorch inside the engine, as the traceback before this says; its "
          "PyTorch must be the same build as the engine's LibTorch",
          environment_.program.string()));
    }
    return c10::Dispatcher::singleton().findSchemaOrThrow("ablate_python::call", "");
  }

  // A backward pass that failed in Python leaves its error set, which would fail the next call.
  void ForgetError() const {
    const int state = lock_();
    clear_error_();
    unlock_(state);
  }

  PythonEnvironment environment_;
  void* library_;
  int (*lock_)() = Function<int()>("PyGILState_Ensure");
  void (*clear_error_)() = Function<void()>("PyErr_Clear");
  void (*unlock_)(int) = Function<void(int)>("PyGILState_Release");
  c10::OperatorHandle call_;
};

std::atomic<bool> python_is_loaded = false;

}  // namespace

bool PythonIsLoaded() { return python_is_loaded; }

PythonAnswer CallPython(const Json& request, const std::vector<at::Tensor>& tensors) {
  static const auto* const interpreter = new Interpreter;
  python_is_loaded = true;
  PythonAnswer answer = interpreter->Call(request, tensors);
  if (!answer.fields.contains("error")) return answer;
  if (answer.fields.at("memory")) throw std::bad_alloc();
  throw BadInput(answer.fields["error"].get<std::string>());
}

}  // namespace ablate
