#pragma once

#include "common/base/table.h"

namespace ablate {
namespace v1 {
class Value;
}  // namespace v1

// A query's parameters and cells on the wire. JsonText travels as plain text.
void ToWire(const Value& value, v1::Value& wire);
Value FromWire(const v1::Value& wire);

}  // namespace ablate
