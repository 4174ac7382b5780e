#pragma once

#include <string>
#include <vector>

#include "client/access/source.h"

// What a user should know of how a sweep's runs were carried out.
namespace ablate {

// A printable sentence for each of the first few reasons why attempts did without tuned kernels or
// graph replay. An empty `sweep` stands for all the attempts that are under way.
std::vector<std::string> FallbackNotes(const Reader& read, const std::string& sweep);

// Why some runs lack this metric, if it is a speed and they shared a GPU; otherwise nothing.
std::vector<std::string> MissingSpeedNotes(const Reader& read, const std::string& sweep,
                                           const std::string& metric);

}  // namespace ablate
