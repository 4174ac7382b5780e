#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

  // The file's value there is passed over, because an option has replaced what it was written for.
  void LeaveOut(const Location& value) {
    if (!IsLeftOut(value)) left_out_.push_back(value);
  }
  bool IsLeftOut(const Location& value) const { return std::ranges::count(left_out_, value) > 0; }

 private:
  static constexpr size_t kMost = 30;

  std::function<void(std::string_view)> say_;
  std::set<std::string> said_;
  std::vector<Location> left_out_;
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
