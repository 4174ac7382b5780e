#pragma once

#include <google/protobuf/text_format.h>

#include <stdexcept>
#include <string>

namespace ablate::test {

// From Protobuf's text format.
template <typename Message>
Message MessageFrom(const std::string& text) {
  Message message;
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) {
    throw std::invalid_argument(text);
  }
  return message;
}

}  // namespace ablate::test
