#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/study/labels.h"

// Which cells are judged against which.
namespace ablate {

// Reads an arm, or the name of a variant with one placement. Throws BadInput, which lists them.
std::string ParseArm(std::string_view text, const std::vector<CellLabels>& cells);

// Reads KEY=VALUE with a value of the grid. Throws BadInput, which lists the choices.
Reference ParseGridValue(std::string_view text, const std::vector<CellLabels>& cells);

// Reads an arm as ParseArm does, or a grid's value. Throws BadInput as those and
// CheckReference do.
Reference ParseReference(std::string_view text, const std::vector<CellLabels>& cells);

// Throws BadInput if none of the cells is the reference, or if several could be one cell's.
void CheckReference(const Reference& against, const std::vector<CellLabels>& cells);

// As ParseReference reads it.
std::string NameOf(const Reference& against);

bool IsReference(const CellLabels& cell, const Reference& against);

// For each cell, the indices of the references that it may be paired with. A reference has its own.
std::vector<std::vector<size_t>> Counterparts(const std::vector<CellLabels>& cells,
                                              const Reference& against);

}  // namespace ablate
