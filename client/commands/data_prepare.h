#pragma once

#include "client/data/dataset.h"
#include "client/render/format.h"
#include "client/usage/arguments.h"
#include "common/base/progress.h"

namespace ablate {

void AddValidationTokens(Arguments& arguments, int& tokens);

// To standard error, with a live line on a terminal.
Reporter ConsoleReporter();
void PrintDataset(const Dataset& dataset, Format format);

}  // namespace ablate
