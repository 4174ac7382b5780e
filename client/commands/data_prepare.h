#pragma once

#include "client/data/dataset.h"
#include "client/render/format.h"
#include "client/usage/arguments.h"

namespace ablate {

void AddValidationTokens(Arguments& arguments, int& tokens);

void PrintDataset(const Dataset& dataset, Format format);

}  // namespace ablate
