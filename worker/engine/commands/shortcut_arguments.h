#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <span>
#include <string>

#include "worker/engine/commands/arguments.h"
#include "worker/engine/gpu/shortcuts.h"

// The arguments that the commands which train on a GPU share.
namespace ablate {

// `own`, and the options that ShortcutsOf reads. It also reads the flag --no-replay.
std::set<std::string> WithShortcutOptions(std::set<std::string> own);

// From --peer-timeout.
std::chrono::milliseconds PeerTimeout(const Arguments& arguments);

// When one fails, they call `before_restart`, and run `command` with `words` in this process again.
Shortcuts ShortcutsOf(
    const Arguments& arguments, const std::string& command, std::span<char*> words,
    const std::function<void()>& before_restart = [] {});

}  // namespace ablate
