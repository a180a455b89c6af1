#include "runtime/c_structs.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "core/problem_text.hpp"

namespace convtune {
namespace {

// No struct will grow this far, so a larger size was never set.
constexpr std::size_t kLargestStructBytes = 4096;

// The constants are promised for ever, and are converted by casts.
static_assert(DataType{CONVTUNE_BF16} == DataType::bf16 && DataType{CONVTUNE_TF32} == DataType::tf32 &&
              DataType{CONVTUNE_FP32} == DataType::fp32 && DataType{CONVTUNE_FP64} == DataType::fp64 &&
              DataType{CONVTUNE_FP8} == DataType::fp8 && DataType{CONVTUNE_INT8} == DataType::int8);
static_assert(Layout{CONVTUNE_NCHW} == Layout::nchw && Pass{CONVTUNE_DGRAD} == Pass::dgrad &&
              Pass{CONVTUNE_WGRAD} == Pass::wgrad);
static_assert(Activation{CONVTUNE_RELU} == Activation::relu && Activation{CONVTUNE_RELU6} == Activation::relu6 &&
              Activation{CONVTUNE_SILU} == Activation::silu && Activation{CONVTUNE_GELU} == Activation::gelu);
static_assert(Activation{CONVTUNE_LEAKY_RELU} == Activation::leakyrelu &&
              Activation{CONVTUNE_HARDSWISH} == Activation::hardswish &&
              Activation{CONVTUNE_HARDSIGMOID} == Activation::hardsigmoid &&
              Activation{CONVTUNE_SIGMOID} == Activation::sigmoid && Activation{CONVTUNE_TANH} == Activation::tanh &&
              Activation{CONVTUNE_GELU_TANH} == Activation::gelutanh);
static_assert(Per{CONVTUNE_PER_CHANNEL} == Per::channel && Per{CONVTUNE_PER_IMAGE} == Per::image);
static_assert(PlanSource{CONVTUNE_SOURCE_NEAREST} == PlanSource::nearest &&
              PlanSource{CONVTUNE_SOURCE_HEURISTIC} == PlanSource::heuristic);

// A field in an older struct's tail padding would be read from bytes that its callers never set. So each version's
// fields start where the one before ended, and leave no padding for the next.
static_assert(offsetof(convtune_problem, slope) == kFirstSize<convtune_problem> &&
              offsetof(convtune_problem, output_dtype) + 4 == sizeof(convtune_problem));
static_assert(offsetof(convtune_sizes, x_d) == kFirstSize<convtune_sizes> &&
              offsetof(convtune_sizes, statistics_bytes) + 8 == sizeof(convtune_sizes));
static_assert(offsetof(convtune_record, size_d) == kFirstSize<convtune_record> &&
              offsetof(convtune_record, size_w) + 8 == sizeof(convtune_record));
static_assert(offsetof(convtune_plan_info, prepared_bytes) == kFirstSize<convtune_plan_info> &&
              offsetof(convtune_plan_info, prepared_bytes) + 8 == sizeof(convtune_plan_info));
static_assert(offsetof(convtune_operands, scale) == kFirstSize<convtune_operands> &&
              offsetof(convtune_operands, backwards) + 8 == sizeof(convtune_operands));

constexpr std::array<std::uint64_t, 3> kAxisBits{CONVTUNE_AXIS_D, CONVTUNE_AXIS_H, CONVTUNE_AXIS_W};

std::size_t checked_struct_size(const char* name, const void* given, std::size_t first_size) {
  if (given == nullptr) throw InputError(fmt::format("{} is null", name));
  std::size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size < first_size || size > kLargestStructBytes)
    throw InputError(fmt::format("{} has a struct_size of {}: start it from its CONVTUNE_*_INIT", name, size));
  return size;
}

template <NamedEnum Enum>
Enum enum_from_c(const char* field, std::int32_t value) {
  if (value < 0 || value >= std::ssize(enum_names(Enum{})))
    throw InputError(fmt::format("{} ({}) is none of the constants that this library knows", field, value));
  return static_cast<Enum>(value);
}

template <class To, class From>
To converted_axis(const From& axis) {
  return {axis.size, axis.taps, axis.pad, axis.pad_end, axis.stride, axis.dilation};
}

std::int32_t entry_to_c(AnswerStatus status) {
  switch (status) {
    case AnswerStatus::ok:
      return CONVTUNE_ENTRY_FRESH;
    case AnswerStatus::partly_stale:
      return CONVTUNE_ENTRY_PARTLY_STALE;
    case AnswerStatus::stale:
      return CONVTUNE_ENTRY_STALE;
    case AnswerStatus::over_limit:
      return CONVTUNE_ENTRY_OVER_LIMIT;
    case AnswerStatus::none_valid:
      return CONVTUNE_ENTRY_NONE_VALID;
    default:
      return CONVTUNE_ENTRY_MISSING;
  }
}

std::int32_t flag_to_c(bool flag) { return flag ? 1 : 0; }

Epilogue epilogue_from_c(const convtune_problem& c) {
  return {.bias = c.has_bias != 0,
          .residual = c.has_residual != 0,
          .activation = enum_from_c<Activation>("activation", c.activation),
          .slope = c.slope,
          .residual_last = c.residual_last != 0,
          .scale = c.has_scale != 0,
          .statistics = enum_from_c<Per>("statistics", c.statistics),
          .tensor_scale = c.has_tensor_scale != 0,
          .output_scale = c.has_output_scale != 0};
}

std::optional<DataType> output_dtype_from_c(const convtune_problem& c) {
  if (c.has_output_dtype != 0) return enum_from_c<DataType>("output_dtype", c.output_dtype);
  if (c.output_dtype != 0) throw InputError("output_dtype is given, but has_output_dtype is 0");
  return std::nullopt;
}

Prologue prologue_from_c(const convtune_problem& c) {
  if (c.upsampled_axes > (kAxisBits[0] | kAxisBits[1] | kAxisBits[2])) {
    throw InputError(fmt::format("upsampled_axes ({:#x}) may hold only CONVTUNE_AXIS_D, _H and _W", c.upsampled_axes));
  }
  Prologue prologue{.affine = enum_from_c<Per>("input_affine", c.input_affine),
                    .activation = enum_from_c<Activation>("input_activation", c.input_activation),
                    .slope = c.input_slope};
  for (std::size_t i = 0; i < kAxisBits.size(); ++i)
    prologue.upsampled.at(i) = (c.upsampled_axes & kAxisBits.at(i)) != 0;
  return prologue;
}

convtune_problem problem_to_c(const Problem& problem) {
  const Epilogue& epilogue = problem.epilogue;
  const Prologue& prologue = problem.prologue;
  std::uint64_t upsampled_axes = 0;
  for (std::size_t i = 0; i < kAxisBits.size(); ++i) upsampled_axes |= prologue.upsampled.at(i) ? kAxisBits.at(i) : 0;
  return {.n = problem.n,
          .c = problem.c,
          .k = problem.k,
          .groups = problem.groups,
          .d = converted_axis<convtune_axis>(problem.d),
          .h = converted_axis<convtune_axis>(problem.h),
          .w = converted_axis<convtune_axis>(problem.w),
          .dtype = static_cast<std::int32_t>(problem.dtype),
          .layout = static_cast<std::int32_t>(problem.layout),
          .pass = static_cast<std::int32_t>(problem.pass),
          .has_bias = flag_to_c(epilogue.bias),
          .has_residual = flag_to_c(epilogue.residual),
          .activation = static_cast<std::int32_t>(epilogue.activation),
          .slope = epilogue.slope,
          .residual_last = flag_to_c(epilogue.residual_last),
          .has_scale = flag_to_c(epilogue.scale),
          .statistics = static_cast<std::int32_t>(epilogue.statistics),
          .input_affine = static_cast<std::int32_t>(prologue.affine),
          .input_activation = static_cast<std::int32_t>(prologue.activation),
          .constant_filter = flag_to_c(problem.constant_filter),
          .input_slope = prologue.slope,
          .upsampled_axes = upsampled_axes,
          .x_channels = problem.slices.x,
          .y_channels = problem.slices.y,
          .residual_channels = problem.slices.residual,
          .has_tensor_scale = flag_to_c(epilogue.tensor_scale),
          .has_output_scale = flag_to_c(epilogue.output_scale),
          .has_output_dtype = flag_to_c(problem.output_dtype.has_value()),
          .output_dtype = static_cast<std::int32_t>(problem.output_dtype.value_or(DataType{}))};
}

}  // namespace

void read_struct_bytes(const char* name, const void* given, void* own, std::size_t own_size, std::size_t first_size) {
  const std::string_view bytes(static_cast<const char*>(given), checked_struct_size(name, given, first_size));
  if (bytes.find_first_not_of('\0', own_size) != std::string_view::npos)
    throw InputError(fmt::format("{} uses a field that is newer than this library: update convtune", name));
  std::memcpy(own, given, std::min(bytes.size(), own_size));
}

void write_struct_bytes(const char* name, void* given, const void* own, std::size_t own_size, std::size_t first_size) {
  const std::size_t size = checked_struct_size(name, given, first_size);
  std::memset(given, 0, size);
  std::memcpy(given, own, std::min(size, own_size));
  std::memcpy(given, &size, sizeof size);
}

Problem from_c(const convtune_problem* given) {
  const convtune_problem c = read_struct("problem", given);
  const Problem problem = in_canonical_form({c.n,
                                             c.c,
                                             c.k,
                                             c.groups,
                                             converted_axis<Axis>(c.d),
                                             converted_axis<Axis>(c.h),
                                             converted_axis<Axis>(c.w),
                                             enum_from_c<DataType>("dtype", c.dtype),
                                             enum_from_c<Layout>("layout", c.layout),
                                             enum_from_c<Pass>("pass", c.pass),
                                             epilogue_from_c(c),
                                             prologue_from_c(c),
                                             {c.x_channels, c.y_channels, c.residual_channels},
                                             c.constant_filter != 0,
                                             output_dtype_from_c(c)});
  if (const auto defect = find_defect(problem)) throw InputError("impossible problem: " + *defect);
  return problem;
}

PlanRequest from_c(const convtune_options* given) {
  if (given == nullptr) return {};
  const convtune_options options = read_struct("options", given);
  std::uint64_t flags = options.flags;
  const auto take = [&](std::uint64_t flag) { return (std::exchange(flags, flags & ~flag) & flag) != 0; };
  PlanRequest request{.limits = {.deterministic_only = take(CONVTUNE_PLAN_DETERMINISTIC)},
                      .objective = take(CONVTUNE_PLAN_EAGER) ? Objective::eager : Objective::device,
                      .l2 = take(CONVTUNE_PLAN_WARM) ? L2Mode::warm : L2Mode::cold,
                      .may_compile = !take(CONVTUNE_PLAN_NO_COMPILING),
                      .tuned_only = take(CONVTUNE_PLAN_TUNED_ONLY),
                      .may_guess = !take(CONVTUNE_PLAN_NO_HEURISTIC)};
  if (flags != 0) throw InputError(fmt::format("flags has bits that this library does not know: {:#x}", flags));
  if (options.max_workspace_bytes < CONVTUNE_NO_LIMIT) {
    throw InputError(
        fmt::format("max_workspace_bytes ({}) must be at least 0, or CONVTUNE_NO_LIMIT", options.max_workspace_bytes));
  }
  if (options.max_workspace_bytes >= 0) request.limits.max_workspace_bytes = options.max_workspace_bytes;
  return request;
}

Operands from_c(const convtune_operands& given, Pass pass) {
  // A plan writes only its outputs.
  Operands operands{.x = const_cast<void*>(given.x),
                    .w = const_cast<void*>(given.w),
                    .y = const_cast<void*>(given.y),
                    .workspace = given.workspace,
                    .bias = const_cast<void*>(given.bias),
                    .residual = const_cast<void*>(given.residual),
                    .scale = const_cast<void*>(given.scale),
                    .input_scale = const_cast<void*>(given.input_scale),
                    .input_shift = const_cast<void*>(given.input_shift),
                    .statistics = given.statistics,
                    .prepared = given.prepared,
                    .tensor_scale = const_cast<void*>(given.tensor_scale),
                    .residual_scale = const_cast<void*>(given.residual_scale),
                    .output_scale = const_cast<void*>(given.output_scale),
                    .backwards = given.backwards != 0};
  pointer_to(operands, output_of(pass)) = given.output;
  return operands;
}

void write_problem(convtune_problem* given, const Problem& problem) {
  // Even what fits the old fields is refused: such a caller would take a data gradient's residual to be as large as y.
  if (checked_struct_size("problem", given, kFirstSize<convtune_problem>) < sizeof(convtune_problem) &&
      !is_in_first_formats(problem)) {
    throw InputError(fmt::format(
        "{}: this program was built against a convtune.h that cannot describe the problem: rebuild it with version {}",
        to_text(problem), CONVTUNE_API_VERSION));
  }
  write_struct("problem", given, problem_to_c(problem));
}

convtune_sizes sizes_to_c(const Problem& problem) {
  const auto present = tensors_of(problem);
  const auto bytes_if_present = [&](Tensor tensor) {
    return std::ranges::count(present, tensor) > 0 ? bytes_of(problem, tensor) : 0;
  };
  const auto [x_d, x_h, x_w] = shape_of(problem, Tensor::x).extent;
  return {.y_d = problem.d.output(),
          .y_h = problem.p(),
          .y_w = problem.q(),
          .x_bytes = bytes_of(problem, Tensor::x),
          .w_bytes = bytes_of(problem, Tensor::w),
          .y_bytes = bytes_of(problem, Tensor::y),
          .bias_bytes = bytes_of(problem, Tensor::bias),
          .x_d = x_d,
          .x_h = x_h,
          .x_w = x_w,
          .residual_bytes = bytes_if_present(Tensor::residual),
          .scale_bytes = bytes_if_present(Tensor::scale),
          .input_scale_bytes = bytes_if_present(Tensor::input_scale),
          .input_shift_bytes = bytes_if_present(Tensor::input_shift),
          .statistics_bytes = bytes_if_present(Tensor::statistics)};
}

convtune_record to_c(const Record& record) {
  const auto device_us = [](const std::optional<Measurement>& known) { return known ? known->time_us() : 0; };
  const auto host_us = [](const std::optional<Measurement>& known) { return known ? known->host_us.value_or(0) : 0; };
  return {.entry = entry_to_c(record.entry),
          .is_cudnn = flag_to_c(record.is_vendor),
          .batch = record.batch,
          .time_us = device_us(record.choice),
          .host_us = host_us(record.choice),
          .cudnn_time_us = device_us(record.cudnn_best),
          .cudnn_host_us = host_us(record.cudnn_best),
          .heuristic_time_us = device_us(record.heuristic),
          .size_d = record.size[0],
          .size_h = record.size[1],
          .size_w = record.size[2]};
}

convtune_plan_info to_c(const ChosenPlan& plan) {
  const PlanInfo& info = plan.runner.info();
  return {.workspace_bytes = plan.runner.workspace_bytes(),
          .aligned_workspace_bytes = info.workspace_bytes,
          .alignment_bytes = info.alignment_bytes,
          .source = static_cast<std::int32_t>(plan.source),
          .is_deterministic = flag_to_c(info.deterministic),
          .passed_over_stale = flag_to_c(plan.passed_over_stale),
          .provider = plan.provider.c_str(),
          .config = plan.config.c_str(),
          .notes = plan.notes.c_str(),
          .prepared_bytes = info.prepared_bytes};
}

}  // namespace convtune
