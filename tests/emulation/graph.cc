#include "tests/emulation/graph.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <utility>
#include <vector>

#include "common/base/error.h"
#include "tests/emulation/threads.h"

namespace ablate::emulation {
namespace {

// A key just below autograd that LibTorch leaves unused.
constexpr c10::DispatchKey kRecording = c10::DispatchKey::Fake;

using Values = std::vector<c10::IValue>;

std::vector<std::function<void()>> recorded;
size_t last_launch = 0;

// The top of the stack. Its tensors keep their memory alive, and their present sizes.
Values Snapshot(const Values& stack, size_t count) {
  Values values(stack.end() - static_cast<ptrdiff_t>(count), stack.end());
  for (c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) value = value.toTensor().tensor_data();
  }
  return values;
}

void Repeat(const c10::OperatorHandle& operation, Values stack, const Values& results) {
  operation.callBoxed(stack);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].isTensor() || !results[i].toTensor().defined()) continue;
    const at::Tensor& result = results[i].toTensor();
    if (!result.is_alias_of(stack[i].toTensor())) result.copy_(stack[i].toTensor());
  }
}

void Record(const c10::OperatorHandle& operation, c10::DispatchKeySet keys, Values* stack) {
  if (operation.hasTag(at::Tag::data_dependent_output) ||
      operation.schema().name() == "aten::nonzero") {
    throw Error("CUDA error: operation not permitted when stream is capturing");
  }
  const c10::impl::ExcludeDispatchKeyGuard not_its_parts(kRecording);
  const Values arguments = Snapshot(*stack, operation.schema().arguments().size());
  operation.redispatchBoxed(keys.remove(kRecording), stack);
  if (operation.hasTag(at::Tag::inplace_view)) return;
  const Values results = Snapshot(*stack, operation.schema().returns().size());
  recorded.emplace_back([=] { Repeat(operation, arguments, results); });
}

}  // namespace

void Enqueue(const std::function<void()>& launch) {
  launch();
  if (!c10::impl::tls_is_dispatch_key_included(kRecording)) return;
  last_launch = recorded.size();
  recorded.push_back(launch);
}

std::function<void()> Capture(const std::function<void()>& work) {
  if (quirks.fails_captures) throw Error("CUDA error: operation failed during capture");
  torch::Library library(torch::Library::IMPL, "_", kRecording, __FILE__, __LINE__);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<Record>());
  recorded.clear();
  {
    const c10::impl::IncludeDispatchKeyGuard recording(kRecording);
    work();
  }
  if (quirks.replays_wrongly) recorded[last_launch] = [] {};
  return [steps = std::exchange(recorded, {})] {
    const at::AutoDispatchBelowADInplaceOrView outside_autograd;
    for (const auto& step : steps) step();
  };
}

}  // namespace ablate::emulation
