#include "worker/engine/model/cache.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

namespace ablate {

Tensor MixerCache::Append(const std::string& name, const Tensor& x, Sharing sharing) {
  return AppendWithin(kNoWindow, name, x, sharing);
}

Tensor MixerCache::AppendWithin(int64_t window, const std::string& name, const Tensor& x,
                                Sharing sharing) {
  Entry& entry = entries_[name];
  // Positions are stored as the last dimension but one, which makes each head a matrix.
  if (!entry.tensor.defined()) {
    std::vector<int64_t> sizes = x.transpose(1, -2).sizes().vec();
    sizes[sizes.size() - 2] = std::min(capacity_, window);
    entry = {at::empty(sizes, x.options()), sharing};
  }
  // Position p is in slot p % window.
  const Tensor slots = entry.tensor.transpose(1, -2);
  const int64_t end = length_ + x.size(1);
  if (end <= window || x.size(1) == 1) {
    slots.narrow(1, length_ % window, x.size(1)).copy_(x);
    return slots.slice(1, 0, end);
  }
  const Tensor past = length_ <= window ? slots.slice(1, 0, length_) : slots.roll(-length_, 1);
  Tensor all = at::cat({past, x}, 1);
  slots.copy_(all.slice(1, -window).roll(end, 1));
  return all;
}

Tensor MixerCache::State(const std::string& name, at::IntArrayRef sizes) {
  Tensor& state = entries_[name].tensor;
  if (!state.defined()) state = at::zeros(sizes, at::device(device_).dtype(at::kFloat));
  return state;
}

std::map<std::string, Tensor> MixerCache::TakeAll() {
  std::map<std::string, Tensor> all;
  for (const auto& [name, entry] : entries_) all[name] = entry.tensor;
  entries_.clear();
  return all;
}

int64_t Cache::bytes() const {
  int64_t bytes = 0;
  for (const MixerCache& layer : layers_) {
    for (const auto& [name, entry] : layer.entries_)
      bytes += static_cast<int64_t>(entry.tensor.nbytes());
  }
  return bytes;
}

bool Cache::HasStandIn() const { return std::ranges::any_of(layers_, &MixerCache::is_stand_in_); }

void Cache::Advance(int64_t positions) {
  for (MixerCache& layer : layers_) layer.length_ += positions;
}

Cache Cache::Select(const Tensor& sequences) const {
  Cache selected = *this;
  for (MixerCache& layer : selected.layers_) {
    for (auto& [name, entry] : layer.entries_) {
      entry.tensor = entry.sharing == Sharing::kWholeBatch
                         ? entry.tensor.clone()
                         : entry.tensor.index_select(0, sequences);
    }
  }
  return selected;
}

}  // namespace ablate
