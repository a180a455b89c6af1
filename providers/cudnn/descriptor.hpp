#pragma once

#include <span>
#include <vector>

#include "providers/cudnn/library.hpp"

namespace convtune {

/// An object of cuDNN's backend API. Every method throws as check_cudnn does.
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind);

  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  template <class T>
  Descriptor& set(Attribute attribute, Type type, const T& value) {
    return set_array(attribute, type, 1, &value);
  }
  Descriptor& set(Attribute attribute, std::span<const std::int64_t> values);
  Descriptor& set(Attribute attribute, const Descriptor& value);
  Descriptor& set(Attribute attribute, std::span<const Descriptor> values);
  Descriptor& set_array(Attribute attribute, Type type, std::size_t count, const void* values);

  /// Returns the finished object, and leaves this one empty.
  Descriptor finalize();

  template <class T>
  T read(Attribute attribute, Type type) const {
    T value{};
    read_array(attribute, type, 1, &value);
    return value;
  }

  /// For lists of enums, which are read as plain integers: a later cuDNN may give values that these headers lack.
  std::vector<int> read_enums(Attribute attribute, Type type) const;

  std::vector<Descriptor> read_descriptors(Attribute attribute, cudnnBackendDescriptorType_t kind,
                                           std::size_t most) const;

  /// With no room given, returns how many there are.
  std::size_t read_array(Attribute attribute, Type type, std::size_t room, void* values) const;

 private:
  std::vector<Descriptor> parts_;  ///< cuDNN does not promise to copy the descriptors that are set on another
  std::shared_ptr<void> handle_;
};

}  // namespace convtune
