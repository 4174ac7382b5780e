#include "common/rpc/values.h"

#include "ablate/v1/sweep_service.pb.h"

namespace ablate {

void ToWire(const Value& value, v1::Value& wire) {
  wire.Clear();
  if (const auto* integer = std::get_if<int64_t>(&value)) wire.set_integer(*integer);
  if (const auto* real = std::get_if<double>(&value)) wire.set_real(*real);
  if (const auto* text = std::get_if<std::string>(&value)) wire.set_text(*text);
  if (const auto* json = std::get_if<JsonText>(&value)) wire.set_text(json->text);
}

Value FromWire(const v1::Value& wire) {
  if (wire.has_integer()) return wire.integer();
  if (wire.has_real()) return wire.real();
  if (wire.has_text()) return wire.text();
  return {};
}

void FillFromRow(const Table& table, const std::vector<Value>& row,
                 google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& set = *message.GetReflection();
  for (size_t i = 0; i < row.size(); ++i) {
    const Field* field = message.GetDescriptor()->FindFieldByName(table.columns[i]);
    if (field == nullptr || std::holds_alternative<std::monostate>(row[i])) continue;
    if (field->cpp_type() == Field::CPPTYPE_STRING) {
      set.SetString(&message, field, std::get<std::string>(row[i]));
    } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
      set.SetDouble(&message, field, std::get<double>(row[i]));
    } else if (field->cpp_type() == Field::CPPTYPE_INT32) {
      set.SetInt32(&message, field, static_cast<int32_t>(std::get<int64_t>(row[i])));
    } else if (field->cpp_type() == Field::CPPTYPE_UINT64) {
      set.SetUInt64(&message, field, std::get<int64_t>(row[i]));
    } else {
      set.SetInt64(&message, field, std::get<int64_t>(row[i]));
    }
  }
}

}  // namespace ablate
