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

/// A chunk's size must be a multiple of this, for the next to start at that alignment.
std::int64_t aligning_images(const Problem& problem, std::int64_t alignment_bytes) {
  const Problem image = with_batch(problem, 1);
  return alignment_bytes / std::gcd(alignment_bytes, std::gcd(image.x_bytes(), image.y_bytes()));
}

class ChunkDetour : public Detour {
 public:
  explicit ChunkDetour(std::int64_t too_many_elements) : too_many_elements_(too_many_elements) {}

  std::string_view name() const override { return "chunk"; }

  /// The fewest chunks that are small enough, as nearly equal as alignment lets them be.
  std::optional<std::string> word_for(const Problem& problem) const override {
    const std::int64_t fitting =
        (too_many_elements_ - 1) / (std::max(problem.x_elements(), problem.y_elements()) / problem.n);
    const std::int64_t unit = aligning_images(problem, kChunkAlignmentBytes);
    if (problem.pass == Pass::wgrad || fitting >= problem.n || fitting < unit) return std::nullopt;
    const std::int64_t chunks = ceil_div(problem.n, fitting / unit * unit);
    return fmt::format("chunk={}", round_up(ceil_div(problem.n, chunks), unit));
  }

  Problem inner(const Problem& problem, std::string_view word) const override {
    if (problem.pass == Pass::wgrad)
      throw Unsupported("a weight gradient sums over the whole batch, so it has no chunks");
    return with_batch(problem, std::min<std::int64_t>(parse_setting(word, "chunk", 1, 1 << 30), problem.n));
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const Problem& inner, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> whole = make_plan(inner);
    const std::int64_t left_over = problem.n % inner.n;
    const std::shared_ptr<Plan> last = left_over == 0 ? whole : make_plan(with_batch(problem, left_over));
    PlanInfo info = whole->info();
    info.workspace_bytes = std::max(info.workspace_bytes, last->info().workspace_bytes);
    if (inner.n < problem.n && inner.n % aligning_images(problem, info.alignment_bytes) != 0)
      throw Unsupported(
          fmt::format("chunks of {} images do not start at multiples of {} bytes", inner.n, info.alignment_bytes));
    return std::make_unique<CompoundPlan>(info, [=](const Operands& operands, cudaStream_t stream) {
      for (std::int64_t first = 0; first < problem.n; first += inner.n) {
        const Problem before = with_batch(problem, first);
        Operands chunk = operands;
        chunk.x = advanced_by(chunk.x, before.x_bytes());
        chunk.y = advanced_by(chunk.y, before.y_bytes());
        if (problem.epilogue.residual) chunk.residual = advanced_by(chunk.residual, before.y_bytes());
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
