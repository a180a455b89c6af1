#include "providers/cudnn/descriptor.hpp"

#include <algorithm>

namespace convtune {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(std::span<const Descriptor> descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::get);
  return handles;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t kind) {
  cudnnBackendDescriptor_t handle = nullptr;
  check_cudnn(cudnnBackendCreateDescriptor(kind, &handle));
  handle_.reset(handle, cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set_array(Attribute attribute, Type type, std::size_t count, const void* values) {
  check_cudnn(cudnnBackendSetAttribute(get(), attribute, type, static_cast<std::int64_t>(count), values));
  return *this;
}

Descriptor& Descriptor::set(Attribute attribute, std::span<const std::int64_t> values) {
  return set_array(attribute, CUDNN_TYPE_INT64, values.size(), values.data());
}

Descriptor& Descriptor::set(Attribute attribute, const Descriptor& value) {
  return set(attribute, std::span(&value, 1));
}

Descriptor& Descriptor::set(Attribute attribute, std::span<const Descriptor> values) {
  parts_.insert(parts_.end(), values.begin(), values.end());
  return set_array(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, values.size(), handles_of(values).data());
}

Descriptor Descriptor::finalize() {
  check_cudnn(cudnnBackendFinalize(get()));
  return std::move(*this);
}

std::size_t Descriptor::read_array(Attribute attribute, Type type, std::size_t room, void* values) const {
  std::int64_t count = 0;
  check_cudnn(cudnnBackendGetAttribute(get(), attribute, type, static_cast<std::int64_t>(room), &count, values));
  return static_cast<std::size_t>(count);
}

std::vector<int> Descriptor::read_enums(Attribute attribute, Type type) const {
  std::vector<int> values(32);
  values.resize(std::min(values.size(), read_array(attribute, type, values.size(), values.data())));
  return values;
}

std::vector<Descriptor> Descriptor::read_descriptors(Attribute attribute, cudnnBackendDescriptorType_t kind,
                                                     std::size_t most) const {
  std::vector<Descriptor> descriptors;
  while (descriptors.size() < most) descriptors.emplace_back(kind);
  const auto count = read_array(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, handles_of(descriptors).data());
  while (descriptors.size() > count) descriptors.pop_back();
  return descriptors;
}

}  // namespace convtune
