#include "client/render/note.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <format>

#include "client/render/text.h"
#include "common/base/threads.h"

namespace ablate {
namespace {

constexpr WindowSize kUsualWindow = {.columns = 80, .rows = 24};

class Screen {
 public:
  static Screen& Get() {
    static Screen screen;
    return screen;
  }

  // Puts `text` where the live lines are, in one write so that nothing flickers. `live_widths` has
  // the width of each of its lines if the next call is to replace them in turn.
  void Replace(std::string_view text, std::vector<size_t> live_widths) {
    const MutexLock lock(mutex_);
    const std::string bytes = Erasure().append(text);
    std::fwrite(bytes.data(), 1, bytes.size(), stderr);
    live_widths_ = std::move(live_widths);
  }

 private:
  std::string Erasure() const ABLATE_REQUIRES(mutex_) {
    if (live_widths_.empty()) return "";
    // A window that has become narrower has wrapped the lines.
    const size_t columns = TerminalSize().value_or(kUsualWindow).columns;
    size_t rows = 0;
    for (const size_t width : live_widths_)
      rows += width == 0 ? 1 : (width + columns - 1) / columns;
    return std::format("\r\x1b[{}A\x1b[J", rows);
  }

  Mutex mutex_;
  std::vector<size_t> live_widths_ ABLATE_GUARDED_BY(mutex_);
};

}  // namespace

void Note(std::string_view text) { Screen::Get().Replace(Printable(text, "\n") + '\n', {}); }

std::optional<WindowSize> TerminalSize(int descriptor) {
  const char* kind = std::getenv("TERM");
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return std::nullopt;
  if (kind != nullptr && std::string_view(kind) == "dumb") return std::nullopt;
  if (size.ws_col == 0 || size.ws_row == 0) return kUsualWindow;
  return WindowSize{.columns = size.ws_col, .rows = size.ws_row};
}

void ShowLiveLines(const std::vector<std::string>& lines) {
  // Terminals disagree on where the cursor is after the last column, so that one stays empty.
  const size_t columns = TerminalSize().value_or(kUsualWindow).columns - 1;
  std::string text;
  std::vector<size_t> widths;
  for (const std::string& line : lines) {
    const std::string shown = Truncate(Printable(line), columns);
    widths.push_back(DisplayWidth(shown));
    text.append(shown).append("\n");
  }
  Screen::Get().Replace(text, std::move(widths));
}

}  // namespace ablate
