// Turns a DLPack array into a pointer, once it has proved to be the tensor that a problem needs.
#pragma once

#include <convtune/convtune.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace convtune_python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro>;
using Sizes = std::vector<std::int64_t>;

[[noreturn]] inline void refuse(const char* name, const std::string& cause) {
  PyErr_SetString(nb::module_::import_("convtune._errors").attr("InputError").ptr(), (name + (" " + cause)).c_str());
  throw nb::python_error();
}

inline std::string text_of(const Sizes& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + (sizes.size() == 1 ? ",)" : ")");
}

/// DLPack's codes, in order. From the eighth on, a code has one width.
inline constexpr std::array kTypeNames{"int",           "uint",
                                       "float",         "handle",
                                       "bfloat",        "complex",
                                       "bool",          "float8_e3m4",
                                       "float8_e4m3",   "float8_e4m3b11fnuz",
                                       "float8_e4m3fn", "float8_e4m3fnuz",
                                       "float8_e5m2",   "float8_e5m2fnuz"};
inline constexpr std::uint8_t kFirstFloat8Code = 7;
inline constexpr std::uint8_t kE4m3Code = 10;

inline std::string text_of(nb::dlpack::dtype type) {
  if (type.code >= kTypeNames.size()) return "a type of width " + std::to_string(type.bits);
  return kTypeNames.at(type.code) + (type.code < kFirstFloat8Code ? std::to_string(type.bits) : "");
}

inline nb::dlpack::dtype element_type(std::int32_t dtype) {
  const auto of = [](nb::dlpack::dtype_code code, std::uint8_t bits) {
    return nb::dlpack::dtype{static_cast<std::uint8_t>(code), bits, 1};
  };
  if (dtype == CONVTUNE_FP8) return {kE4m3Code, 8, 1};
  if (dtype == CONVTUNE_INT8) return of(nb::dlpack::dtype_code::Int, 8);
  if (dtype == CONVTUNE_BF16) return of(nb::dlpack::dtype_code::Bfloat, 16);
  if (dtype == CONVTUNE_FP16) return of(nb::dlpack::dtype_code::Float, 16);
  return of(nb::dlpack::dtype_code::Float, dtype == CONVTUNE_FP64 ? 64 : 32);
}

/// The array that a problem needs in one role.
struct Wanted {
  nb::dlpack::dtype type{};
  Sizes sizes;  ///< empty if there is none. An image or a filter has five, with its channels second in either layout
  bool channels_last = false;
  std::int64_t wider_channels = 0;  ///< of the array that it is a slice of, if any

  bool is_needed() const { return !sizes.empty(); }

  /// An image or a filter may leave out a depth of 1, and then a height of 1, to come down to `rank`. One value
  /// needs no dimension.
  Sizes at_rank(std::size_t rank) const {
    if (rank == 0 && sizes == Sizes{1}) return {};
    Sizes left = sizes;
    while (left.size() > std::max<std::size_t>(rank, 3) && left[2] == 1) left.erase(left.begin() + 2);
    return left;
  }
};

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

/// An argument of a run. It holds the array's memory for as long as it lives. NumPy exports no bfloat16 and no fp8, so
/// such an array comes as a pair: a view of it as unsigned integers, and DLPack's code for its true type.
class Operand {
 public:
  Operand(const char* name, nb::handle object, std::int32_t device, bool is_written) : name_(name) {
    if (object.is_none()) return;
    std::optional<std::uint8_t> true_code;
    if (nb::isinstance<nb::tuple>(object)) {
      true_code = nb::cast<std::uint8_t>(object[1]);
      object = object[0].ptr();  // the pair keeps it alive
    }
    nb::ndarray<> writable;
    if (is_written ? !nb::try_cast(object, writable, false) : !nb::try_cast(object, array_, false))
      refuse(name_, is_written ? "is not a writable DLPack array" : "is not a DLPack array");
    if (is_written) array_ = Array(writable);
    type_ = array_.dtype();
    type_.code = true_code.value_or(type_.code);
    const int type = array_.device_type();
    const bool on_gpu = type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
    if (!on_gpu && type != nb::device::cpu::value && type != nb::device::cuda_host::value)
      refuse(name_, "is on neither the CPU nor a CUDA device");
    const std::int32_t place = on_gpu ? array_.device_id() : CONVTUNE_DEVICE_CPU;
    if (place != device) refuse(name_, "is on " + place_text(place) + ", and the plan is for " + place_text(device));
  }

  /// It must be there if and only if it is `needed`.
  void expect(bool needed) const {
    if (needed != array_.is_valid()) refuse(name_, needed ? "is missing" : "is given, and the problem does not use it");
  }

  /// Its address, or null where there is rightly none.
  void* as(const Wanted& wanted) const {
    expect(wanted.is_needed());
    if (!wanted.is_needed()) return nullptr;
    if (type_ != wanted.type) refuse(name_, "holds " + text_of(type_) + ", and must hold " + text_of(wanted.type));
    if (const Sizes shape = wanted.at_rank(rank()); sizes() != shape) {
      refuse(name_, "has shape " + text_of(sizes()) + ", and must have " + text_of(shape) +
                        (wanted.channels_last ? ": channels come second in the shape, and last only in memory" : ""));
    }
    require_strides(wanted.channels_last, wanted.wider_channels);
    if (reinterpret_cast<std::uintptr_t>(data()) % array_.itemsize() != 0)
      refuse(name_, "does not start at a multiple of its elements' size");
    return data();
  }

  /// The address of a contiguous array of any type and shape, or null if there is none.
  void* as_bytes() const {
    if (bytes() > 0) require_strides(false, 0);
    return data();
  }

  std::int64_t bytes() const { return array_.is_valid() ? static_cast<std::int64_t>(array_.nbytes()) : 0; }

 private:
  void require_strides(bool channels_last, std::int64_t wider_channels) const {
    Sizes whole = sizes();
    if (wider_channels != 0) whole[1] = wider_channels;
    const Sizes wanted = packed_strides(whole, channels_last);
    const Sizes strides(array_.stride_ptr(), array_.stride_ptr() + rank());
    for (std::size_t i = 0; i < rank(); ++i) {
      if (array_.shape(i) <= 1 || strides[i] == wanted[i]) continue;
      const std::string order = channels_last ? "channels-last" : "contiguous";
      const std::string way_out = wider_channels == 0 ? "make it " + order
                                                      : "the problem has it as a slice of the channels of a " + order +
                                                            " array of shape " + text_of(whole);
      refuse(name_,
             "has strides " + text_of(strides) + ", and must have " + text_of(wanted) + ", in elements: " + way_out);
    }
  }

  std::size_t rank() const { return array_.ndim(); }
  void* data() const { return array_.is_valid() ? const_cast<void*>(array_.data()) : nullptr; }
  static std::string place_text(std::int32_t device) {
    return device == CONVTUNE_DEVICE_CPU ? "the CPU" : "GPU " + std::to_string(device);
  }
  Sizes sizes() const { return {array_.shape_ptr(), array_.shape_ptr() + rank()}; }

  const char* name_;
  Array array_;
  nb::dlpack::dtype type_{};
};

}  // namespace convtune_python
