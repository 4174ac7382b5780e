#pragma once

#include <string>
#include <string_view>

#include "client/render/note.h"
#include "common/base/progress.h"

namespace ablate {

// To standard error, with a live line on a terminal.
inline Reporter ConsoleReporter() {
  if (!TerminalSize()) return {.note = Note};
  return {.note = Note, .live = [](std::string_view line) { ShowLiveLines({std::string(line)}); }};
}

}  // namespace ablate
