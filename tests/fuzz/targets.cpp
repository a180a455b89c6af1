#include "fuzz/targets.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cache/format.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "formats/image_sizes.hpp"
#include "formats/importers/cudnn_log.hpp"
#include "formats/importers/importers.hpp"
#include "formats/inputs.hpp"
#include "formats/problems/problem_csv.hpp"
#include "formats/problems/sweep_toml.hpp"
#include "formats/results/results_csv.hpp"
#include "formats/text/text_file.hpp"
#include "providers/cudnn/engine_config.hpp"
#include "providers/providers.hpp"
#include "support/gpu.hpp"

namespace convtune {
namespace {

void hold(bool property, const std::string& what) {
  if (!property) throw std::logic_error("broken: " + what);
}

/// What we wrote ourselves, we may not refuse.
template <class Read>
auto read_back(const Read& read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    throw std::logic_error(std::string("does not read back: ") + error.what());
  }
}

void check_accepted(const std::vector<StatedLayer>& stated) {
  std::vector<Layer> layers;
  for (const auto& [name, count, problem] : std::span(stated).first(std::min<std::size_t>(stated.size(), 50))) {
    const std::string text = to_text(problem.problem);
    hold(read_back([&] { return parse_problem(text).problem; }) == problem.problem, text);
    hold(problem.problem.flops() > 0 && problem.problem.traffic_bytes() > 0, "the sizes of " + text);
    layers.push_back({name, count, problem.problem});
  }
  std::vector<std::string> notes;
  const std::string csv = to_problem_csv(layers);
  const auto again = read_back([&] { return parse_problem_csv(csv, "csv", notes); });
  const auto same = [](const Layer& a, const StatedLayer& b) { return a == Layer{b.name, b.count, b.stated.problem}; };
  hold(std::ranges::equal(layers, again, same), csv);
}

template <const Importer* Kind>
void fuzz_importer(std::string_view input) {
  std::vector<std::string> notes;
  check_accepted(Kind->read(decode_text(std::string(input), "in"), "in", notes));
}

void fuzz_problem_csv(std::string_view input) {
  std::vector<std::string> notes;
  check_accepted(parse_problem_csv(decode_text(std::string(input), "in"), "in", notes));
}

void fuzz_problem_text(std::string_view input) { check_accepted({{.stated = parse_problem(input)}}); }

void fuzz_results_csv(std::string_view input) {
  std::string written = results_header();
  std::size_t layers = 0;
  for (const LayerResult& result : parse_results(decode_text(std::string(input), "in"), "in")) {
    written += results_rows(result);
    ++layers;
  }
  hold(read_back([&] { return parse_results(written, "written"); }).size() == layers, written);
}

void fuzz_sweep_list(std::string_view input) {
  for (const Field field : {Field::k, Field::pad}) hold(expand_list(field, input).size() <= kMaxProblems, "the limit");
}

void fuzz_sweep_toml(std::string_view input) {
  std::vector<std::string> notes;
  for_each_toml_sweep(decode_text(std::string(input), "in"), "in",
                      [&](const Sweep& sweep) { check_accepted(expand_sweep(sweep, notes)); });
}

void fuzz_cudnn_log(std::string_view input) {
  CudnnLogReader log("in");
  log.feed(input.substr(0, input.size() / 2));
  log.feed(input.substr(input.size() / 2));
  std::vector<std::string> notes;
  check_accepted(log.finish(notes));
}

void fuzz_torch_trace(std::string_view input) {
  std::vector<std::string> notes;
  check_accepted(kTorchTrace.read(input, "in", notes));
}

void fuzz_image_sizes(std::string_view input) {
  static const Problem problem = parse_problem("n1c1d2h4w1073741824_k1t1r1s1_pre:up2h").problem;
  for (const ImageSize& size : parse_image_sizes(input)) {
    const Problem sized = resized(problem, problem, size);
    hold(sized.w.size > 0 && sized.h.size % 2 == 0, size.text);
  }
}

/// Decoding, telling the kind of file, and merging.
void fuzz_any_file(std::string_view input) {
  const FileDescriptor file(memfd_create("input", MFD_CLOEXEC));
  hold(write_all(file.get(), input), "writing the input");
  hold(!read_inputs({.inputs = {"/proc/self/fd/" + std::to_string(file.get())}}).layers.empty(), "at least one layer");
}

void fuzz_cache_line(std::string_view input) {
  if (parse_header(input)) return;
  peek_key(input);
  const std::string line = entry_line(parse_entry(input));
  hold(entry_line(read_back([&] { return parse_entry(line); })) == line, line);
}

void fuzz_engine_config(std::string_view input) { hold(to_text(parse_engine_config(input)) == input, "the text"); }

/// A problem's text, a space and a configuration, which every family is asked to write its source for.
void fuzz_kernel_config(std::string_view input) {
  static Compiler compiler(90, {});
  static const auto families = make_families(imagined_gpu(90), compiler);
  const Problem problem = parse_problem(take_word(input)).problem;
  const auto takes = [&](const auto& family) {
    try {
      return !family->source(problem, std::string(input)).empty();
    } catch (const Unsupported&) {
      return false;
    }
  };
  if (std::ranges::count_if(families, takes) == 0) throw Unsupported("no family takes it");
}

constexpr auto kFuzzTargets = std::to_array<FuzzTarget>({
    {"any_file", fuzz_any_file},
    {"benchdnn", fuzz_importer<&kBenchdnn>},
    {"cache_line", fuzz_cache_line},
    {"cudnn_log", fuzz_cudnn_log},
    {"engine_config", fuzz_engine_config},
    {"hlo", fuzz_importer<&kHlo>},
    {"image_sizes", fuzz_image_sizes},
    {"kernel_config", fuzz_kernel_config},
    {"miopen", fuzz_importer<&kMiopen>},
    {"problem_csv", fuzz_problem_csv},
    {"problem_text", fuzz_problem_text},
    {"results_csv", fuzz_results_csv},
    {"sweep_list", fuzz_sweep_list},
    {"sweep_toml", fuzz_sweep_toml},
    {"torch_trace", fuzz_torch_trace},
});

}  // namespace

std::span<const FuzzTarget> fuzz_targets() { return kFuzzTargets; }

bool run_fuzz_target(const FuzzTarget& target, std::string_view input) {
  try {
    target.run(input);
    return true;
  } catch (const InputError&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("CONVTUNE_FUZZ_TARGET");
  const auto* target = std::ranges::find(kFuzzTargets, name == nullptr ? "" : name, &FuzzTarget::name);
  hold(target != kFuzzTargets.end(), "CONVTUNE_FUZZ_TARGET should name a folder of tests/fuzz/seeds");
  run_fuzz_target(*target, {reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace convtune
