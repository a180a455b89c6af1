// A problem's tensors in host memory, with the steps around its convolution.
#pragma once

#include "core/tensors.hpp"

namespace convtune {

/// One channel of one position of an image, or of one filter.
struct HostPlace {
  std::int64_t outer = 0;
  std::int64_t channel = 0;
  std::int64_t position = 0;
};

class HostTensors {
 public:
  /// Both must outlive it.
  HostTensors(const Problem& problem, const Operands& operands);

  double load(Tensor tensor, const HostPlace& place) const;

  /// Of the pass's input, after the prologue.
  double input(HostPlace place) const;

  /// To the pass's output, through the epilogue.
  void finish(const HostPlace& place, double sum) const;

  /// Once the output is whole. It does nothing if the problem has no statistics.
  void write_statistics() const;

 private:
  struct Located {
    TensorShape shape;
    DataType type = DataType::fp16;
    void* data = nullptr;
  };

  void store(Tensor tensor, const HostPlace& place, double value) const;
  const Located& located(Tensor tensor) const { return tensors_.at(static_cast<std::size_t>(tensor)); }

  const Problem& problem_;
  std::array<Located, kTensorRoles> tensors_;
  Tensor input_;
  bool has_prologue_;
};

}  // namespace convtune
