// Conversions and barriers, and finding a statement's instruction.
#include "providers/emulator/instructions.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <unordered_map>

#include "core/element.hpp"

namespace emulator {
namespace {

using convtune::DataType;

template <DataType Type, class Pair = unsigned, class From = float>
void pack_pair(const Statement& s) {
  Pair pair = 0;
  convtune::store_element(&pair, 1, Type, s.at<From>(1));
  convtune::store_element(&pair, 0, Type, s.at<From>(2));
  s.at<Pair>(0) = pair;
}

void widen_fp8_pair(const Statement& s) {
  for (const int i : {0, 1})
    convtune::store_element(&s.at<unsigned>(0), i, DataType::fp16,
                            convtune::load_element(&s.at<std::uint16_t>(1), i, DataType::fp8));
}

void await_phase(const Statement& s) {
  const TransactionBarrier& barrier = barrier_at(s.word(0));
  if (barrier.arrivals == 0) fault("a wait on a barrier that was never initialised");
  while (barrier.phase % 2 == s.word(1)) await_change(barrier.phase);
}

void elect_first_lane(const Statement& s) {
  sync_warp();
  s.at<unsigned>(0) = self().lane == 0 ? 1 : 0;
}

std::vector<Instruction> all_instructions() {
  using S = const Statement&;
  std::vector<Instruction> all = copy_instructions();
  std::ranges::copy(matrix_instructions(), std::back_inserter(all));
  all.insert(all.end(), {{"cvt.f32.f16",
                          [](S s) {
                            s.at<float>(0) =
                                static_cast<float>(convtune::load_element(&s.at<std::uint16_t>(1), 0, DataType::fp16));
                          }},
                         {"tanh.approx.f32", [](S s) { s.at<float>(0) = std::tanh(s.at<float>(1)); }},
                         {"cvt.rn.f16x2.f32", pack_pair<DataType::fp16>},
                         {"cvt.rn.bf16x2.f32", pack_pair<DataType::bf16>},
                         {"cvt.rn.satfinite.e4m3x2.f32", pack_pair<DataType::fp8, std::uint16_t>},
                         {"cvt.pack.sat.s8.s32", pack_pair<DataType::int8, unsigned, int>},
                         {"cvt.rn.f16x2.e4m3x2", widen_fp8_pair},
                         {"cvt.rna.tf32.f32", [](S s) { s.at<unsigned>(0) = rounded_to_tf32(s.word(1)); }},
                         {"mbarrier.init", [](S s) { barrier_at(s.word(0)) = {s.at<int>(1), s.at<int>(1)}; }},
                         {"mbarrier.try_wait.parity", await_phase},
                         {"mbarrier.arrive.expect_tx", [](S s) { barrier_at(s.word(0)).update(1, s.word(1)); }},
                         {"mbarrier.arrive", [](S s) { barrier_at(s.word(0)).update(1, 0); }},
                         {"mapa", [](S s) { s.at<unsigned>(0) = map_shared_rank(s.word(1), s.word(2)); }},
                         {"barrier.cluster", [](S) { sync_cluster(); }},
                         {"bar.sync", [](S s) { meet(self().block->meetings.at(s.word(0)), s.word(1)); }},
                         {"bar.arrive", [](S s) { meet(self().block->meetings.at(s.word(0)), s.word(1), false); }},
                         {"elect.sync", elect_first_lane}});
  // With one core, and one kernel at a time, these have nothing to do.
  for (const char* name : {"fence.", "griddepcontrol", "prefetch", "setmaxnreg"}) all.push_back({name, [](S) {}});
  return all;
}

struct Decoded {
  std::string_view text;
  std::vector<int> order;
  void (*run)(const Statement&);

  explicit Decoded(std::string_view statement) : text(statement) {
    static const auto all = all_instructions();
    for (auto i = text.find('%'); i != std::string_view::npos; i = text.find('%', i + 1))
      order.push_back(std::atoi(&text[i + 1]));
    const auto found =
        std::ranges::find_if(all, [&](const Instruction& known) { return Statement{text}.has(known.name); });
    if (found == all.end()) fault(("an unknown instruction: " + std::string(text)).c_str());
    run = found->run;
  }
};

}  // namespace

void execute(const char* text, const Operand* operands) {
  if (*text == '\0') return;
  static std::unordered_map<const char*, Decoded> known;  // kernels are never unloaded
  const Decoded& decoded = known.try_emplace(text, text).first->second;
  decoded.run({decoded.text, decoded.order, operands});
}

}  // namespace emulator
