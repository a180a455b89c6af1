// Turns a DLPack array into a pointer, once it has proved to be the tensor that a problem needs.
#pragma once

#include <convtune/convtune.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace convtune_python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro>;
using Sizes = std::vector<std::int64_t>;

/// Images or filters, channels, depth, height and width, in that order whatever the layout.
using Shape = std::array<std::int64_t, 5>;

[[noreturn]] inline void refuse(const char* name, const std::string& cause) {
  PyErr_SetString(nb::module_::import_("convtune._errors").attr("InputError").ptr(), (name + (" " + cause)).c_str());
  throw nb::python_error();
}

inline std::string text_of(const Sizes& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + (sizes.size() == 1 ? ",)" : ")");
}

inline std::string text_of(nb::dlpack::dtype type) {
  constexpr std::array<const char*, 7> kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  return (type.code < kinds.size() ? kinds.at(type.code) : "a type of width ") + std::to_string(type.bits);
}

inline nb::dlpack::dtype element_type(std::int32_t dtype) {
  const auto of = [](nb::dlpack::dtype_code code, std::uint8_t bits) {
    return nb::dlpack::dtype{static_cast<std::uint8_t>(code), bits, 1};
  };
  if (dtype == CONVTUNE_BF16) return of(nb::dlpack::dtype_code::Bfloat, 16);
  if (dtype == CONVTUNE_FP16) return of(nb::dlpack::dtype_code::Float, 16);
  return of(nb::dlpack::dtype_code::Float, dtype == CONVTUNE_FP64 ? 64 : 32);
}

/// `shape` with at least `rank` dimensions, and more if it has a depth or a height that cannot be left out.
inline Sizes at_rank(const Shape& shape, std::size_t rank) {
  Sizes sizes(shape.begin(), shape.end());
  while (sizes.size() > std::max<std::size_t>(rank, 3) && sizes[2] == 1) sizes.erase(sizes.begin() + 2);
  return sizes;
}

inline Sizes packed_strides(const Sizes& sizes, bool channels_last) {
  Sizes strides(sizes.size(), 1);
  std::int64_t step = channels_last ? sizes[1] : 1;
  for (std::size_t i = sizes.size(); i-- > 0;) {
    if (channels_last && i == 1) continue;
    strides[i] = step;
    step *= sizes[i];
  }
  return strides;
}

/// An argument of a run. It holds the array's memory for as long as it lives.
class Operand {
 public:
  Operand(const char* name, nb::handle object, std::int32_t device, bool is_written) : name_(name) {
    if (object.is_none()) return;
    nb::ndarray<> writable;
    if (is_written ? !nb::try_cast(object, writable, false) : !nb::try_cast(object, array_, false))
      refuse(name_, is_written ? "is not a writable DLPack array" : "is not a DLPack array");
    if (is_written) array_ = Array(writable);
    const int type = array_.device_type();
    const bool on_gpu = type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
    if (!on_gpu && type != nb::device::cpu::value && type != nb::device::cuda_host::value)
      refuse(name_, "is on neither the CPU nor a CUDA device");
    const std::int32_t place = on_gpu ? array_.device_id() : CONVTUNE_DEVICE_CPU;
    if (place != device) refuse(name_, "is on " + place_text(place) + ", and the plan is for " + place_text(device));
  }

  /// Returns whether the operand is there, which it must be if and only if it is `needed`.
  bool expect(bool needed) const {
    if (needed != array_.is_valid()) refuse(name_, needed ? "is missing" : "is given, and the problem does not use it");
    return needed;
  }

  void require(nb::dlpack::dtype type, const Sizes& wanted, bool channels_last) const {
    if (array_.dtype() != type) refuse(name_, "holds " + text_of(array_.dtype()) + ", and must hold " + text_of(type));
    if (sizes() != wanted) {
      refuse(name_, "has shape " + text_of(sizes()) + ", and must have " + text_of(wanted) +
                        (channels_last ? ": channels come second in the shape, and last only in memory" : ""));
    }
    require_packed(channels_last);
    if (begin() % array_.itemsize() != 0) refuse(name_, "does not start at a multiple of its elements' size");
  }

  void require_packed(bool channels_last) const {
    const Sizes packed = packed_strides(sizes(), channels_last);
    const Sizes strides(array_.stride_ptr(), array_.stride_ptr() + rank());
    for (std::size_t i = 0; i < rank(); ++i) {
      if (array_.shape(i) <= 1 || strides[i] == packed[i]) continue;
      refuse(name_, "has strides " + text_of(strides) + ", and must have " + text_of(packed) +
                        ", in elements: make it " + (channels_last ? "channels-last" : "contiguous"));
    }
  }

  /// Both must be packed.
  void require_apart_from(const Operand& other) const {
    if (this == &other || bytes() == 0 || other.bytes() == 0) return;
    if (begin() < other.begin() + other.bytes() && other.begin() < begin() + bytes())
      refuse(name_, std::string("overlaps ") + other.name_ + ": give it memory of its own");
  }

  std::size_t rank() const { return array_.is_valid() ? array_.ndim() : 0; }
  std::size_t bytes() const { return array_.is_valid() ? array_.nbytes() : 0; }
  void* data() const { return array_.is_valid() ? const_cast<void*>(array_.data()) : nullptr; }

 private:
  static std::string place_text(std::int32_t device) {
    return device == CONVTUNE_DEVICE_CPU ? "the CPU" : "GPU " + std::to_string(device);
  }
  Sizes sizes() const { return {array_.shape_ptr(), array_.shape_ptr() + rank()}; }
  std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(data()); }

  const char* name_;
  Array array_;
};

}  // namespace convtune_python
