#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace ablate {

using NamedTensors = std::map<std::string, at::Tensor>;

// Decides how a parameter starts: as N(0, 0.02²), 0 or 1, or by an initializer of its owner's.
enum class Role { kMatrix, kBias, kGain, kOwn };

// One tensor of the model folder.
struct Part {
  std::string name;
  int64_t rows;
};

// Parts stacked by rows, so that one product serves several projections.
struct Parameter {
  at::Tensor tensor;  // A float32 leaf.
  Role role;
  bool decays;
  std::vector<Part> parts;
  int64_t offset;  // In the flat arrays.
};

// A model's parameters, laid out in one flat array in the order of their declaration. Gradients use
// the same layout, so that clipping and reducing each take a few large slices.
class Parameters {
 public:
  explicit Parameters(at::Device device) : device_(device) {}

  // These return the leaf, which has no memory until Allocate.
  at::Tensor AddMatrix(std::vector<Part> parts, int64_t columns);
  at::Tensor AddVector(std::vector<Part> parts, Role role);
  // Takes a float32 leaf of any shape that was made elsewhere. Allocate replaces its memory.
  void Adopt(const std::string& name, const at::Tensor& leaf, Role role, bool decays);
  void Allocate();

  // A tensor that is stored with the parameters, but is not trained or counted.
  void AddConstant(const std::string& name, const at::Tensor& tensor) { constants_[name] = tensor; }
  const NamedTensors& constants() const { return constants_; }

  // Initialize ends with these, which set the constants and the parameters of Role::kOwn.
  using Initializer = std::function<void(uint64_t seed)>;
  void AddInitializer(Initializer initializer) { initializers_.push_back(std::move(initializer)); }
  void Initialize(uint64_t seed) const;

  const std::vector<Parameter>& all() const { return all_; }
  int64_t count() const;
  // Flat, with zeros between parameters. Its size is a multiple of kFlatRow.
  const at::Tensor& values() const { return values_; }
  // The same for the leaves' grad(). It is allocated, as zeros, when it is first asked for.
  const at::Tensor& Gradients();

  // Views of an array in the flat layout: of one parameter, and of every part.
  static at::Tensor ViewOf(const Parameter& parameter, const at::Tensor& flat);
  NamedTensors Named(const at::Tensor& flat) const;
  // Views of the parts of a tensor that has the parameter's shape, with `prefix` before each name.
  static NamedTensors PartsOf(const Parameter& parameter, const at::Tensor& whole,
                              const std::string& prefix = "");

  static constexpr int64_t kFlatRow = 1024;

 private:
  at::Tensor Add(std::vector<Part> parts, Role role, int64_t columns);
  void Append(const at::Tensor& leaf, Role role, bool decays, std::vector<Part> parts);

  at::Device device_;
  std::vector<Parameter> all_;
  NamedTensors constants_;
  std::vector<Initializer> initializers_;
  int64_t size_ = 0;
  at::Tensor values_;
  at::Tensor gradients_;
};

// N(0, 0.02²) values on the CPU that depend on the seed, the name and the shape alone.
at::Tensor InitialMatrix(uint64_t seed, const std::string& name, int64_t rows, int64_t columns);

}  // namespace ablate
