#include "worker/engine/commands/shortcut_arguments.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <vector>

#include "common/base/error.h"

namespace ablate {
namespace {

// How a process tells its successor what has failed.
const char* FailureOption(Shortcut shortcut) {
  return shortcut == Shortcut::kReplay ? "--replay-failed" : "--kernels-failed";
}

[[noreturn]] void RunInPlace(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  execv(words[0], words.data());
  std::perror("ablate: cannot start the engine again");
  std::_Exit(kExitFailure);
}

}  // namespace

std::set<std::string> WithShortcutOptions(std::set<std::string> own) {
  own.insert({"--kernels", "--proofs", "--peer-timeout", FailureOption(Shortcut::kReplay),
              FailureOption(Shortcut::kTunedKernels)});
  return own;
}

std::chrono::milliseconds PeerTimeout(const Arguments& arguments) {
  const std::string text = arguments.Get("--peer-timeout", "600");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds > 0)) throw BadInput("--peer-timeout must be seconds above 0");
  constexpr double kMostSeconds = 2e6;  // Some of c10d's waits count milliseconds in 32 bits.
  return std::chrono::milliseconds(std::llround(std::min(seconds, kMostSeconds) * 1000));
}

Shortcuts ShortcutsOf(const Arguments& arguments, const std::string& command,
                      std::span<char*> words, const std::function<void()>& before_restart) {
  std::vector<std::string> own = {std::filesystem::read_symlink("/proc/self/exe"), command};
  own.insert(own.end(), words.begin(), words.end());
  Shortcuts::Settings settings{
      .kernels = arguments.kernel_choice(),
      .replay = !arguments.Has("--no-replay"),
      .proofs = arguments.Get("--proofs"),
      // Well before the worker, or another rank, would give this one up.
      .patience = PeerTimeout(arguments) / 3,
      .start_again_without = [own, before_restart](Shortcut shortcut, const std::string& why) {
        static std::mutex one_thread;
        const std::scoped_lock lock(one_thread);
        std::cerr << why << '\n';
        before_restart();
        std::vector<std::string> again = own;
        again.insert(again.end(), {FailureOption(shortcut), why});
        RunInPlace(std::move(again));
      }};
  for (const Shortcut shortcut : {Shortcut::kTunedKernels, Shortcut::kReplay}) {
    if (arguments.Has(FailureOption(shortcut)))
      settings.failures[shortcut] = arguments.Get(FailureOption(shortcut));
  }
  return Shortcuts(std::move(settings));
}

}  // namespace ablate
