#pragma once

#include <iosfwd>

#include "common/base/table.h"

namespace ablate {

enum class Format { kTable, kJson, kCsv };

// kTable aligns the columns, rounds reals to six digits and shows control characters as escapes.
// kJson is an array of objects with unrounded numbers; a repeated column name gets a suffix.
// kCsv follows RFC 4180, with an apostrophe before text that a spreadsheet would run as a formula.
void Print(const Table& table, Format format, std::ostream& out);

}  // namespace ablate
