#include "client/share/event_records.h"

#include <absl/crc/crc32c.h>

#include <bit>
#include <cmath>
#include <limits>

// The field numbers are those of TensorBoard's event.proto, summary.proto and, for hyperparameters,
// plugin_data.proto. The few that are needed do not repay compiling those files.
namespace ablate {
namespace {

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

template <typename Unsigned>
std::string LittleEndian(Unsigned number) {
  std::string bytes;
  for (size_t i = 0; i < sizeof(number); ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

std::string IntegerField(uint64_t field, uint64_t number) {
  return Varint(field << 3) + Varint(number);
}

std::string DoubleField(uint64_t field, double number) {
  return Varint(field << 3 | 1) + LittleEndian(std::bit_cast<uint64_t>(number));
}

std::string BytesField(uint64_t field, std::string_view bytes) {
  return (Varint(field << 3 | 2) + Varint(bytes.size())).append(bytes);
}

std::string FloatField(uint64_t field, double number) {
  const bool overflows = std::abs(number) > std::numeric_limits<float>::max();
  const auto rounded = static_cast<float>(overflows ? std::copysign(INFINITY, number) : number);
  return Varint(field << 3 | 5) + LittleEndian(std::bit_cast<uint32_t>(rounded));
}

std::string MaskedCrc(std::string_view bytes) {
  const auto crc = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  return LittleEndian<uint32_t>(std::rotr(crc, 15) + 0xa282ead8U);
}

// An Event of this time, with these further fields.
std::string EventRecord(double time, const std::string& fields) {
  const std::string event = DoubleField(1, time) + fields;
  const std::string length = LittleEndian<uint64_t>(event.size());
  return length + MaskedCrc(length) + event + MaskedCrc(event);
}

// An Event's summary with one value.
std::string SummaryField(std::string_view tag, const std::string& content) {
  return BytesField(5, BytesField(1, BytesField(1, tag) + content));
}

// A google.protobuf.Value.
std::string SettingValue(const Json& value) {
  if (value.is_number()) return DoubleField(2, value.get<double>());
  if (value.is_boolean()) return IntegerField(4, value.get<bool>() ? 1 : 0);
  return BytesField(3, value.is_string() ? value.get<std::string>() : DumpJson(value));
}

}  // namespace

std::string OpeningRecords(double time, const Json& settings) {
  std::string session;
  for (const auto& [name, value] : settings.items()) {
    session += BytesField(1, BytesField(1, name) + BytesField(2, SettingValue(value)));
  }
  session += DoubleField(5, time);
  const std::string plugin = BytesField(1, "hparams") + BytesField(2, BytesField(3, session));
  // At this mark, a TensorBoard that has read an earlier file of the run forgets its points.
  const std::string restart = BytesField(7, IntegerField(1, 1));
  return EventRecord(time, BytesField(3, "brain.Event:2")) + EventRecord(time, restart) +
         EventRecord(time, SummaryField("_hparams_/session_start_info",
                                        BytesField(9, BytesField(1, plugin))));
}

std::string ScalarRecord(double time, int64_t step, std::string_view tag, double value) {
  return EventRecord(time, IntegerField(2, step) + SummaryField(tag, FloatField(2, value)));
}

}  // namespace ablate
