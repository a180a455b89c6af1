// The kernels of torch.ops.convtune.run and run_into, which convtune/torch/_compile/operators.py defines.
//
// A call whose like has not been seen goes to that file's `run_checked`, which plans it and checks every operand. Later
// calls with the same text, shapes, strides, types and device repeat that launch by address, without Python.
#pragma once

#include <array>
#include <atomic>
#include <convtune/convtune.hpp>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "current_gpu.hh"
#include "torch_shim.hh"

namespace convtune_python::torch {

/// What an input is to a plan. `output` is the wider tensor that `run_into` writes a slice of.
enum class Role { x, w, y, bias, residual, scale, input_scale, input_shift, output };

/// One plan, as one call of a graph uses it. Whoever adds a launch keeps its plan alive.
struct Launch {
  const convtune_plan* plan;
  convtune_plan_info info;
  std::int32_t device;
  std::vector<Role> roles;
  std::int64_t output_offset_bytes;
  bool backwards;
  std::atomic<std::int64_t> repeats = 0;
};

/// All of a tensor but its address and its values.
struct Form {
  explicit Form(Value tensor)
      : sizes(copy(sizes_of(tensor))),
        strides(copy(strides_of(tensor))),
        dtype(get(shim().dtype, tensor)),
        device_type(get(shim().device_type, tensor)),
        device_index(get(shim().device_index, tensor)) {}

  static std::vector<std::int64_t> copy(Numbers numbers) { return {numbers.begin(), numbers.end()}; }

  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  std::int32_t dtype;
  std::int32_t device_type;
  std::int32_t device_index;
};

struct Repeat {
  Launch* launch;
  Form place;                 ///< any operand, for its device
  std::vector<Form> results;  ///< to allocate: the output unless it is given, then any statistics
};

class Memo {
 public:
  std::int64_t add(const convtune_plan* plan, const convtune_plan_info& info, std::int32_t device,
                   std::vector<Role> roles, std::int64_t output_offset_bytes, bool backwards) {
    const std::scoped_lock lock(mutex_);
    launches_.emplace_back(plan, info, device, std::move(roles), output_offset_bytes, backwards);
    return std::ssize(launches_) - 1;
  }

  Launch& launch(std::int64_t number) {
    const std::scoped_lock lock(mutex_);
    return launches_.at(static_cast<std::size_t>(number));
  }

  std::shared_ptr<const Repeat> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = repeats_.find(key);
    return found == repeats_.end() ? nullptr : found->second;
  }

  /// Changes with each `forget`, so that a call which was planned before it is not kept after it.
  std::int64_t era() const { return era_; }

  void keep(const std::string& key, Repeat repeat, std::int64_t era) {
    const std::scoped_lock lock(mutex_);
    if (repeats_.size() >= kMostRepeats) repeats_.clear();
    if (era == era_) repeats_[key] = std::make_shared<const Repeat>(std::move(repeat));
  }

  void forget() {
    const std::scoped_lock lock(mutex_);
    repeats_.clear();
    ++era_;
  }

 private:
  static constexpr std::size_t kMostRepeats = 1 << 16;

  std::mutex mutex_;
  std::deque<Launch> launches_;
  std::unordered_map<std::string, std::shared_ptr<const Repeat>> repeats_;
  std::atomic<std::int64_t> era_ = 0;
};

/// Never destroyed: autograd's threads may outlive the statics.
inline Memo& memo() {
  static Memo& only = *new Memo;
  return only;
}

/// What `run_checked` leaves: the launch that would repeat its call, -1 if none would, or kFailed. It cannot be a
/// second result, since PyTorch 2.11's C interface mixes up the types of those.
inline thread_local std::int64_t checked_launch = -1;
constexpr std::int64_t kFailed = -2;

/// A repeated launch checks nothing of its operands, so what is missing here gives wrong answers.
inline std::string key_of(std::span<const Value> inputs, std::span<const Value> sizes, std::string_view call) {
  std::string key;
  key.reserve(call.size() + 128 * (inputs.size() + 1));
  const auto append = [&]<class Number>(std::span<const Number> numbers) {
    key += static_cast<char>(numbers.size());
    key.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  };
  key += static_cast<char>(inputs.size());
  for (const Value tensor : inputs) {
    const std::array<std::int64_t, 3> kind{get(shim().dtype, tensor), get(shim().device_type, tensor),
                                           get(shim().device_index, tensor)};
    for (const Numbers numbers : {Numbers(kind), sizes_of(tensor), strides_of(tensor)}) append(numbers);
  }
  append(sizes);
  return key += call;
}

/// Null if memory is short.
inline Tensor allocate(Numbers sizes, Numbers strides, std::int32_t dtype, const Form& place) {
  Value tensor = 0;
  const std::int32_t status = shim().empty.status(std::ssize(sizes), sizes.data(), strides.data(), dtype,
                                                  place.device_type, place.device_index, &tensor);
  return Tensor(status == 0 ? tensor : 0);
}

/// Returns the results, or null if memory is short. That leaves it to `run_checked` to raise PyTorch's own error.
inline TensorList launch_again(const Repeat& repeat, std::span<const Value> inputs) {
  using Operands = convtune_operands;
  constexpr std::array kFields{&Operands::x,        &Operands::w,     &Operands::y,           &Operands::bias,
                               &Operands::residual, &Operands::scale, &Operands::input_scale, &Operands::input_shift};
  Launch& launch = *repeat.launch;
  convtune::api::Operands operands;
  operands.backwards = launch.backwards ? 1 : 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (launch.roles[i] == Role::output) {
      operands.output = get(shim().mutable_data, inputs[i]);
    } else {
      operands.*kFields.at(static_cast<std::size_t>(launch.roles[i])) = get(shim().data, inputs[i]);
    }
  }
  Value list = 0;
  shim().new_list(repeat.results.size(), &list);
  TensorList results(list);
  for (const Form& form : repeat.results) {
    Tensor result = allocate(form.sizes, form.strides, form.dtype, form);
    if (result.get() == 0) return TensorList();
    (operands.output == nullptr ? operands.output : operands.statistics) = get(shim().mutable_data, result.get());
    shim().append(list, result.release());
  }
  operands.output = static_cast<char*>(operands.output) + launch.output_offset_bytes;

  // On a GPU, PyTorch aligns what it allocates to more than any plan needs.
  const bool on_gpu = launch.device != CONVTUNE_DEVICE_CPU;
  auto address_bits = std::bit_cast<std::uintptr_t>(operands.output);
  for (const auto field : kFields) address_bits |= std::bit_cast<std::uintptr_t>(operands.*field);
  const bool is_aligned = on_gpu && address_bits % static_cast<std::uintptr_t>(launch.info.alignment_bytes) == 0;
  operands.workspace_bytes = is_aligned ? launch.info.aligned_workspace_bytes : launch.info.workspace_bytes;
  // It is freed on return, which is safe: the allocator hands it only to later work on the same stream.
  Tensor workspace;
  if (operands.workspace_bytes > 0) {
    const std::int64_t stride = 1;
    workspace = allocate({&operands.workspace_bytes, 1}, {&stride, 1}, shim().byte_dtype, repeat.place);
    if (workspace.get() == 0) return TensorList();
    operands.workspace = get(shim().mutable_data, workspace.get());
  }
  const CurrentGpu gpu(launch.device);
  convtune::api::check(convtune_plan_run(launch.plan, &operands, on_gpu ? current_stream(launch.device) : nullptr));
  ++launch.repeats;
  return results;
}

inline TensorList execute(TensorList input_list, NumberList sizes, Text call) {
  const std::vector<Value> inputs = items_of(input_list.get());
  const std::string key = key_of(inputs, items_of(sizes.get()), text_of(call.get()));
  if (const auto repeat = memo().find(key)) {
    if (TensorList results = launch_again(*repeat, inputs); results.get() != 0) return results;
  }
  const Form place(inputs.at(0));
  const std::int64_t era = memo().era();
  std::array stack{input_list.release(), sizes.release(), call.release()};
  checked_launch = -1;
  shim().call("convtune::run_checked", "", stack.data(), kInterfaceVersion);
  TensorList results(stack[0]);
  const std::int64_t number = checked_launch;
  if (number == kFailed) throw std::runtime_error("convtune could not run a convolution");
  if (number >= 0) {
    const std::vector<Value> tensors = items_of(results.get());
    memo().keep(key, {&memo().launch(number), place, std::vector<Form>(tensors.begin(), tensors.end())}, era);
  }
  return results;
}

inline void run(Value* stack, std::uint64_t /*arguments*/, std::uint64_t /*results*/) {
  stack[0] = execute(TensorList(stack[0]), NumberList(stack[1]), Text(stack[2])).release();
}

inline void run_into(Value* stack, std::uint64_t /*arguments*/, std::uint64_t /*results*/) {
  shim().append(stack[1], stack[0]);
  execute(TensorList(stack[1]), NumberList(stack[2]), Text(stack[3]));
}

/// For as long as the process lasts.
inline void implement_operators() {
  for (const char* device : {"CPU", "CUDA"}) {
    Value library = 0;
    shim().open_library("convtune", device, __FILE__, __LINE__, &library);
    shim().implement(library, "run", run, kInterfaceVersion);
    shim().implement(library, "run_into", run_into, kInterfaceVersion);
  }
}

}  // namespace convtune_python::torch
