// The part of PyTorch's stable C interface that the operators need, as of its release 2.10.
// It is looked up in the running process, so the package is built without PyTorch and works with any later release.
#pragma once

#include <dlfcn.h>

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace convtune_python::torch {

/// An argument or a result on the dispatcher's stack: a number, or a handle that its holder must free.
using Value = std::uint64_t;
using Kernel = void (*)(Value* stack, std::uint64_t arguments, std::uint64_t results);
using Numbers = std::span<const std::int64_t>;

constexpr std::uint64_t kInterfaceVersion = (std::uint64_t{2} << 56) | (std::uint64_t{10} << 48);

/// A function of a library that PyTorch has loaded. Each returns 0 for success, unless it returns a constant.
template <class... Arguments>
class Function {
 public:
  explicit Function(const char* name, const char* library = "libtorch_cpu.so") : name_(name) {
    void* loaded = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
    call_ = reinterpret_cast<decltype(call_)>(loaded == nullptr ? nullptr : dlsym(loaded, name));
    if (call_ == nullptr) throw std::runtime_error(std::string(library) + " has no " + name + ": use PyTorch 2.10 on");
  }

  std::int32_t status(Arguments... arguments) const { return call_(arguments...); }

  void operator()(Arguments... arguments) const {
    if (status(arguments...) != 0) throw std::runtime_error(std::string("convtune: PyTorch's ") + name_ + " failed");
  }

 private:
  const char* name_;
  std::int32_t (*call_)(Arguments...) = nullptr;
};

/// A handle is a pointer, and so is passed as a Value is.
struct Shim {
  Function<const char*, const char*, const char*, std::uint32_t, Value*> open_library{"aoti_torch_library_init_impl"};
  Function<Value, const char*, Kernel, std::uint64_t> implement{"torch_library_impl"};
  Function<const char*, const char*, Value*, std::uint64_t> call{"torch_call_dispatcher"};

  Function<Value, std::int64_t*> rank{"aoti_torch_get_dim"};
  Function<Value, std::int64_t**> sizes{"aoti_torch_get_sizes"};
  Function<Value, std::int64_t**> strides{"aoti_torch_get_strides"};
  Function<Value, std::int32_t*> dtype{"aoti_torch_get_dtype"};
  Function<Value, std::int32_t*> device_type{"aoti_torch_get_device_type"};
  Function<Value, std::int32_t*> device_index{"aoti_torch_get_device_index"};
  Function<Value, const void**> data{"torch_get_const_data_ptr"};
  Function<Value, void**> mutable_data{"torch_get_mutable_data_ptr"};
  Function<std::int64_t, const std::int64_t*, const std::int64_t*, std::int32_t, std::int32_t, std::int32_t, Value*>
      empty{"aoti_torch_empty_strided"};
  Function<Value> delete_tensor{"aoti_torch_delete_tensor_object"};
  std::int32_t byte_dtype = Function<>("aoti_torch_dtype_uint8").status();

  Function<std::size_t, Value*> new_list{"torch_new_list_reserve_size"};
  Function<Value, std::size_t*> list_size{"torch_list_size"};
  Function<Value, std::size_t, Value*> list_item{"torch_list_get_item"};
  Function<Value, Value> append{"torch_list_push_back"};
  Function<Value> delete_list{"torch_delete_list"};

  Function<Value, std::size_t*> text_size{"torch_string_length"};
  Function<Value, const char**> text_data{"torch_string_c_str"};
  Function<Value> delete_text{"torch_delete_string"};
};

inline const Shim& shim() {
  static const Shim found;
  return found;
}

inline void* current_stream(std::int32_t gpu) {
  static const Function<std::int32_t, void**> ask("aoti_torch_get_current_cuda_stream", "libtorch_cuda.so");
  void* stream = nullptr;
  ask(gpu, &stream);
  return stream;
}

/// For the functions that take a handle and give one thing.
template <class Result>
Result get(const Function<Value, Result*>& function, Value handle) {
  Result result{};
  function(handle, &result);
  return result;
}

inline Numbers sizes_of(Value tensor) {
  return {get(shim().sizes, tensor), static_cast<std::size_t>(get(shim().rank, tensor))};
}

inline Numbers strides_of(Value tensor) {
  return {get(shim().strides, tensor), static_cast<std::size_t>(get(shim().rank, tensor))};
}

inline std::string_view text_of(Value text) { return {get(shim().text_data, text), get(shim().text_size, text)}; }

/// The list still owns them.
inline std::vector<Value> items_of(Value list) {
  std::vector<Value> items(get(shim().list_size, list));
  for (std::size_t i = 0; i < items.size(); ++i) shim().list_item(list, i, &items[i]);
  return items;
}

inline void delete_tensor(Value tensor) { shim().delete_tensor.status(tensor); }
inline void delete_text(Value text) { shim().delete_text.status(text); }
inline void delete_numbers(Value list) { shim().delete_list.status(list); }
inline void delete_tensors(Value list) {
  for (const Value tensor : items_of(list)) delete_tensor(tensor);
  shim().delete_list.status(list);
}

template <void (*Delete)(Value)>
class Owned {
 public:
  explicit Owned(Value handle = 0) : handle_(std::bit_cast<void*>(handle)) {}

  Value get() const { return std::bit_cast<Value>(handle_.get()); }
  Value release() { return std::bit_cast<Value>(handle_.release()); }

 private:
  struct Deleter {
    void operator()(void* handle) const { Delete(std::bit_cast<Value>(handle)); }
  };

  std::unique_ptr<void, Deleter> handle_;
};

using Tensor = Owned<delete_tensor>;
using TensorList = Owned<delete_tensors>;
using NumberList = Owned<delete_numbers>;
using Text = Owned<delete_text>;

}  // namespace convtune_python::torch
