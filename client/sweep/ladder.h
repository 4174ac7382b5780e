#pragma once

#include <string_view>

#include "client/sweep/notes.h"
#include "client/sweep/settings.h"

// A ladder is an axis of the grid, whose values are rungs. A rung is a Setting of this key: its
// `parts` are what it sets, and its value is an object of those that decide a result.
namespace ablate::sweep {

inline constexpr std::string_view kLadderKey = "ladder";

// Adds the value of a key such as "ladder.2.train.lr" to that rung.
void AddToRung(const Entry& entry, Setting part, Axis& ladder);

// Drops repeated rungs. Throws BadInput for rungs that the baseline could not tell apart.
void FinishLadder(Axis& ladder, Notes& notes);

}  // namespace ablate::sweep
