#include "kernels/source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace convtune {
namespace {

/// Offsets are formed for positions in the padding, and for tiles past the end, before they are checked.
double indexed_elements(const Problem& problem) {
  const auto padded = [](const Axis& axis) { return static_cast<double>(axis.size + axis.pad + axis.pad_end); };
  const double padded_pixels =
      static_cast<double>(problem.n) * padded(problem.d) * padded(problem.h) * padded(problem.w);
  const std::int64_t x_pitch = shape_of(problem, Tensor::x).pitch();
  const auto widest = static_cast<double>(std::max({problem.k, problem.slices.y, problem.slices.residual}));
  return std::max({padded_pixels * static_cast<double>(x_pitch), static_cast<double>(problem.w_elements()),
                   widest * (problem.pass == Pass::dgrad ? padded_pixels : static_cast<double>(problem.pixels()))});
}

/// A struct of the constants, and of `activation` and its `slope`.
std::string step_definition(std::string_view name, Constants constants, Activation activation, double slope) {
  constants.emplace_back("activation", static_cast<int>(activation));
  std::string text = constants_definition(name, constants);
  return text.insert(text.rfind('}'), fmt::format("  static constexpr double slope = {:a};\n", slope));
}

/// An MMA's depth, and the types of its accumulators and operands.
std::string_view mma_form(DataType type) {
  if (has_eight_bits(type)) return type == DataType::fp8 ? "k32.f32.e4m3.e4m3" : "k32.s32.s8.s8";
  return type == DataType::fp16 ? "k16.f32.f16.f16" : type == DataType::bf16 ? "k16.f32.bf16.bf16" : "k8.f32.tf32.tf32";
}

}  // namespace

std::string constants_definition(std::string_view name, const Constants& constants) {
  std::string text = fmt::format("struct {} {{\n", name);
  for (const auto& [constant, value] : constants)
    text += fmt::format("  static constexpr {} {} = {};\n", std::in_range<int>(value) ? "int" : "i64", constant, value);
  return text + "};\n";
}

std::string include_line(std::string_view path) { return fmt::format("#include \"{}\"\n", path); }

std::string element_definition(DataType type, std::optional<DataType> output) {
  constexpr std::array names{"Half", "BFloat16", "Tf32", "float", "double", "Fp8", "Int8"};
  return include_line("kernels/device/types.cuh") +
         fmt::format("using Element = {};\nusing Result = {};\n", names.at(static_cast<std::size_t>(type)),
                     names.at(static_cast<std::size_t>(output.value_or(type))));
}

std::string index_definition(double elements) {
  return fmt::format("using Index = {};\n", elements >= 0x1p30 ? "i64" : "int");
}

std::string prologue_definition(const Prologue& prologue) {
  return step_definition("Prologue",
                         {{"affine", prologue.affine != Per::none},
                          {"by_image", prologue.affine == Per::image},
                          {"upsamples_d", prologue.upsampled[0]},
                          {"upsamples_h", prologue.upsampled[1]},
                          {"upsamples_w", prologue.upsampled[2]}},
                         prologue.activation, prologue.slope);
}

std::string epilogue_definition(const Epilogue& epilogue) {
  return step_definition("Epilogue",
                         {{"tensor_scale", epilogue.tensor_scale},
                          {"output_scale", epilogue.output_scale},
                          {"scale", epilogue.scale},
                          {"bias", epilogue.bias},
                          {"residual", epilogue.residual},
                          {"residual_last", epilogue.residual_last},
                          {"statistics_by_image", epilogue.statistics == Per::image}},
                         epilogue.activation, epilogue.slope);
}

std::string fixed_definition(const KernelSizes& sizes, bool any_size) {
  Constants fixed{{"h", sizes.h.value},
                  {"w", sizes.w.value},
                  {"p", sizes.p.value},
                  {"q", sizes.q.value},
                  {"positions", sizes.positions.value},
                  {"tiles_down", sizes.tiles_down.value},
                  {"tiles_across", sizes.tiles_across.value},
                  {"image_tiles", sizes.image_tiles.value},
                  {"d", sizes.d.value},
                  {"o", sizes.o.value}};
  for (auto& [name, value] : fixed) value = any_size ? 0 : value;
  return constants_definition("Fixed", fixed);
}

std::string shape_definition(const Problem& problem, bool any_size, const Tiling& tiling) {
  const bool is_backwards = problem.pass == Pass::dgrad;
  const ProductShape product = product_shape(problem);
  const Constants shape{{"channels_last", problem.layout == Layout::nhwc},
                        {"pointwise", problem.is_pointwise()},
                        {"rank", problem.is_3d() ? 3 : 2},
                        {"data_gradient", is_backwards},
                        {"weight_gradient", problem.pass == Pass::wgrad},
                        {"c", problem.input_channels()},
                        {"x_pitch", shape_of(problem, is_backwards ? Tensor::y : Tensor::x).pitch()},
                        {"y_pitch", shape_of(problem, is_backwards ? Tensor::x : Tensor::y).pitch()},
                        {"residual_pitch", shape_of(problem, Tensor::residual).pitch()},
                        {"k", problem.output_channels()},
                        {"t", problem.d.taps},
                        {"r", problem.h.taps},
                        {"s", problem.w.taps},
                        {"pad_d", problem.d.pad},
                        {"pad_h", problem.h.pad},
                        {"pad_w", problem.w.pad},
                        {"stride_d", problem.d.stride},
                        {"stride_h", problem.h.stride},
                        {"stride_w", problem.w.stride},
                        {"dilation_d", problem.d.dilation},
                        {"dilation_h", problem.h.dilation},
                        {"dilation_w", problem.w.dilation},
                        {"groups", problem.groups},
                        {"group_c", problem.input_channels() / problem.groups},
                        {"group_k", problem.output_channels() / problem.groups},
                        {"depth", is_backwards ? product.depth() : problem.depth()}};
  return element_definition(problem.dtype, problem.output_dtype) + index_definition(indexed_elements(problem)) +
         epilogue_definition(problem.epilogue) + constants_definition("Shape", shape) +
         fixed_definition(kernel_sizes(problem, tiling), any_size);
}

std::string wgmma_definition(DataType type, int width, bool is_a_transposed, bool is_b_transposed) {
  const int count = width / 2;
  const bool is_whole = type == DataType::int8;
  std::vector<std::string> registers;
  std::vector<std::string> bindings;
  for (int i = 0; i < count; ++i) {
    registers.push_back(fmt::format("%{}", i));
    bindings.push_back(fmt::format("\"+{}\"(accumulators[{}])", is_whole ? 'r' : 'f', i));
  }
  const bool is_held = is_a_transposed && type == DataType::tf32;
  const int a = count + 2;
  return fmt::format(
      "__device__ inline void wgmma({sum_type} (&accumulators)[{count}], {a_type} a, u64 b, bool accumulate) {{\n"
      "  asm volatile(\"{{ .reg .pred keep; setp.ne.b32 keep, %{keep}, 0; \"\n"
      "      \"wgmma.mma_async.sync.aligned.m64n{width}{form} {{{sums}}}, {a}, %{count}, keep{signs}{turns}; }}\"\n"
      "      : {bindings} : \"l\"(b), \"r\"(int{{accumulate}}), {a_bindings});\n}}\n",
      fmt::arg("count", count), fmt::arg("keep", count + 1), fmt::arg("width", width), fmt::arg("form", mma_form(type)),
      fmt::arg("sum_type", is_whole ? "int" : "float"), fmt::arg("signs", is_whole ? "" : ", 1, 1"),
      fmt::arg("sums", fmt::join(registers, ",")), fmt::arg("bindings", fmt::join(bindings, ",")),
      fmt::arg("a_type", is_held ? "const Vector<u32, 4>&" : "u64"),
      fmt::arg("a", is_held ? fmt::format("{{%{},%{},%{},%{}}}", a, a + 1, a + 2, a + 3) : fmt::format("%{}", a)),
      fmt::arg("a_bindings", is_held ? R"("r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]))" : R"("l"(a))"),
      fmt::arg("turns", element_bytes(type) != 2 ? "" : fmt::format(", {:d}, {:d}", is_a_transposed, is_b_transposed)));
}

}  // namespace convtune
