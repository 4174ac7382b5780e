#pragma once

#include <vector>

#include "common/base/table.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace ablate {
namespace v1 {
class Value;
}  // namespace v1

// A query's parameters and cells on the wire. JsonText travels as plain text.
void ToWire(const Value& value, v1::Value& wire);
Value FromWire(const v1::Value& wire);

// Sets each field of `message` that a column is named after, to the row's value unless that is
// NULL.
void FillFromRow(const Table& table, const std::vector<Value>& row,
                 google::protobuf::Message& message);

}  // namespace ablate
