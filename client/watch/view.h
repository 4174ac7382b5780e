#pragma once

#include <string>
#include <vector>

#include "client/render/note.h"
#include "client/watch/line.h"
#include "client/watch/picture.h"

// Nothing here reads a clock or writes.
namespace ablate::watch {

// Printable lines that fit the window, whatever its size. The sections share its height.
std::vector<Line> Render(const Picture& picture, WindowSize window);

// One printable line: the run, and what became of its attempt.
std::string DescribeFailure(const v1::Failure& failure);

}  // namespace ablate::watch
