#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/yaml/node.h"

namespace ablate::sweep {

// Remarks for the user. A grid would repeat them at every point, so each is said once, and only
// the first few are said at all.
class Notes {
 public:
  explicit Notes(std::function<void(std::string_view)> say) : say_(std::move(say)) {}

  void Add(const std::string& note) {
    if (said_.size() > kMost || !said_.insert(note).second) return;
    say_(said_.size() > kMost ? "further notes on this sweep are left out" : note);
  }

  // How far long work has come, which is no remark and has no limit.
  void Progress(std::string_view line) const { say_(line); }

 private:
  static constexpr size_t kMost = 30;

  std::function<void(std::string_view)> say_;
  std::set<std::string> said_;
};

// Tells whether each item of a list is new, and notes those that are not.
class Repeats {
 public:
  explicit Repeats(Notes& notes) : notes_(notes) {}

  bool IsNew(const std::string& item, const Location& where) {
    if (seen_.insert(item).second) return true;
    notes_.Add(where.Text() + ": " + item + " is listed twice, and counts once");
    return false;
  }

 private:
  Notes& notes_;
  std::set<std::string> seen_;
};

}  // namespace ablate::sweep
