// cuDNN's fast engines, and all of its legacy API, take only tensors of under 2^31 elements.
#include <fmt/format.h>

#include <numeric>

#include "core/config.hpp"
#include "core/tensors.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

/// The most that any plan asks of a pointer.
constexpr std::int64_t kChunkAlignmentBytes = 32;

/// The tensors that have a part for each image, with the bytes from one part to the next.
std::vector<std::pair<Tensor, std::int64_t>> image_steps(const Problem& problem) {
  std::vector<std::pair<Tensor, std::int64_t>> steps;
  for (const Tensor tensor : tensors_of(problem)) {
    const TensorShape shape = shape_of(with_batch(problem, 2), tensor);
    if (tensor != Tensor::w && shape.outer > 1)
      steps.emplace_back(tensor, shape.offset(problem.layout, 1, 0, 0) * element_bytes(type_of(problem, tensor)));
  }
  return steps;
}

/// A chunk's size must be a multiple of this, for the next to start at that alignment.
std::int64_t aligning_images(const Problem& problem, std::int64_t alignment_bytes) {
  std::int64_t common = alignment_bytes;
  for (const auto& [tensor, bytes] : image_steps(problem)) common = std::gcd(common, bytes);
  return alignment_bytes / common;
}

bool spans_the_batch(const Problem& problem) {
  return problem.pass == Pass::wgrad || problem.epilogue.statistics != Per::none;
}

class ChunkDetour : public Detour {
 public:
  explicit ChunkDetour(std::int64_t too_many_elements) : too_many_elements_(too_many_elements) {}

  std::string_view name() const override { return "chunk"; }

  /// The fewest chunks that are small enough, as nearly equal as alignment lets them be.
  std::vector<Route> routes_for(const Problem& problem) const override {
    std::int64_t image_elements = std::max(problem.x_elements(), problem.y_elements()) / problem.n;
    for (const auto& [tensor, bytes] : image_steps(problem))
      image_elements = std::max(image_elements, bytes / element_bytes(type_of(problem, tensor)));
    const std::int64_t fitting = (too_many_elements_ - 1) / image_elements;
    const std::int64_t unit = aligning_images(problem, kChunkAlignmentBytes);
    if (spans_the_batch(problem) || fitting >= problem.n || fitting < unit) return {};
    const std::int64_t chunks = ceil_div(problem.n, fitting / unit * unit);
    return {{fmt::format("chunk={}", round_up(ceil_div(problem.n, chunks), unit))}};
  }

  Problem inner(const Problem& problem, std::string_view word) const override {
    if (spans_the_batch(problem))
      throw Unsupported("a weight gradient or the statistics belong to the whole batch, so there are no chunks");
    return with_batch(problem, std::min<std::int64_t>(parse_setting(word, "chunk", 1, 1 << 30), problem.n));
  }

  std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) override {
    const Problem& problem = trip.problem;
    const Problem& inner = trip.inner;
    const std::shared_ptr<Plan> whole = make_plan(inner);
    const std::int64_t left_over = problem.n % inner.n;
    const std::shared_ptr<Plan> last = left_over == 0 ? whole : make_plan(with_batch(problem, left_over));
    PlanInfo info = whole->info();
    info.workspace_bytes = std::max(info.workspace_bytes, last->info().workspace_bytes);
    info.any_size = false;  // a larger image needs smaller chunks
    if (inner.n < problem.n && inner.n % aligning_images(problem, info.alignment_bytes) != 0)
      throw Unsupported(
          fmt::format("chunks of {} images do not start at multiples of {} bytes", inner.n, info.alignment_bytes));
    return std::make_unique<CompoundPlan>(
        info, [=, steps = image_steps(problem)](const Operands& operands, cudaStream_t stream) {
          for (std::int64_t first = 0; first < problem.n; first += inner.n) {
            Operands chunk = operands;
            for (const auto& [tensor, bytes] : steps)
              pointer_to(chunk, tensor) = advanced_by(pointer_to(operands, tensor), first * bytes);
            (first + inner.n <= problem.n ? whole : last)->launch(chunk, stream);
          }
        });
  }

 private:
  std::int64_t too_many_elements_;
};

}  // namespace

std::unique_ptr<Detour> make_chunk_detour(std::int64_t too_many_elements) {
  return std::make_unique<ChunkDetour>(too_many_elements);
}

}  // namespace convtune
