// The legacy API's three passes behind one interface.
#pragma once

#include <span>

#include "core/provider.hpp"
#include "providers/cudnn/library.hpp"

namespace convtune {

/// One line of Get_v7's or Find's answer.
struct LegacyChoice {
  int algorithm;
  cudnnMathType_t math;
  double time_us;
};

/// A problem's descriptors, under one math type. Everything throws Unsupported.
class LegacyCalls {
 public:
  /// Needs no GPU.
  LegacyCalls(const Problem& problem, cudnnMathType_t math);

  std::int64_t workspace_bytes(cudnnHandle_t handle, int algorithm) const;

  /// The first that works, if any does. Neither knows of the epilogue.
  std::optional<LegacyChoice> get_v7(cudnnHandle_t handle) const;
  std::optional<LegacyChoice> find(cudnnHandle_t handle, const Operands& operands, std::int64_t workspace_bytes) const;

  void run(cudnnHandle_t handle, int algorithm, const Operands& operands, std::int64_t workspace_bytes) const;

 private:
  using TensorDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

  void describe_epilogue();

  /// Calls visit(functions, first, second, output): the pass's functions, and each tensor's descriptor and data.
  template <class Visit>
  auto dispatch(const Operands& operands, Visit visit) const;

  Problem problem_;
  TensorDescriptor x_;
  TensorDescriptor y_;
  TensorDescriptor bias_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> w_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_;
  Owned<cudnnActivationDescriptor_t, cudnnDestroyActivationDescriptor> activation_;
};

}  // namespace convtune
