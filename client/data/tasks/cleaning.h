#pragma once

#include <string>
#include <string_view>

// What the harness does to two tasks' text. Its slips are kept, since published scores have them.
namespace ablate::tasks {

std::string CleanHellaSwag(std::string_view text);
std::string DetokenizeWikiText(std::string_view page);

}  // namespace ablate::tasks
