#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "formats/image_sizes.hpp"
#include "formats/inputs.hpp"
#include "formats/problems/fields.hpp"
#include "formats/problems/sweep.hpp"

namespace convtune {

/// Gathers the layers of all inputs: applies the flags that vary them, names layers and merges repeats.
class LayerList {
 public:
  /// Throws InputError if one of the lists is malformed.
  explicit LayerList(const InputRequest& request);

  /// Throws InputError if the flags leave nothing of the layer, or the list passes kMaxProblems.
  void add(const StatedLayer& layer) { add_alternatives({&layer, 1}); }

  /// The same for a sweep's layers, of which the flags need only leave one.
  void add_alternatives(std::span<const StatedLayer> layers);

  /// Follows each input's last layer, since --size needs its largest image. Throws as `add` does.
  void end_input(std::string_view source, std::vector<std::string>& notes);

  /// The layers, with `notes` and then the list's own.
  Inputs finish(std::vector<std::string> notes);

 private:
  enum class Flag { dtype, layout, size, batch, pass };

  struct Impossible {
    SkippedCombinations combinations;
    std::set<Flag> flags;
  };
  using AtEachSize = std::function<std::vector<Problem>(const Problem&)>;

  void add_sized(std::span<const StatedLayer> layers, const AtEachSize& at_each_size);
  /// `problems` holds the layer's problem at each size. False if none is possible.
  bool add_variants(const StatedLayer& layer, std::vector<Problem> problems, Impossible& impossible);
  /// The flags that may have made an impossible `problem` of `stated`.
  std::set<Flag> varying_flags(const StatedProblem& stated, const Problem& problem) const;
  static std::string flags_text(const std::set<Flag>& flags);
  void merge(Layer layer);

  std::vector<DataType> dtypes_;
  std::vector<Layout> layouts_;
  std::vector<Pass> passes_;
  std::vector<std::int64_t> batches_;
  std::vector<ImageSize> sizes_;
  std::vector<std::vector<StatedLayer>> unsized_;  ///< the alternatives of the input at hand
  std::size_t unsized_count_ = 0;
  bool dtype_was_open_ = false;
  bool layout_was_open_ = false;
  bool pass_was_open_ = false;

  std::vector<Layer> layers_;
  std::map<Problem, std::size_t> places_;
  std::size_t combinations_ = 0;
  SkippedCombinations skipped_;
  std::set<Flag> skipping_flags_;
  std::size_t merged_ = 0;
  std::string first_merged_;
  std::string padded_row_;  ///< the first layer that looks 1-D, but whose `pad` has reached h
};

}  // namespace convtune
