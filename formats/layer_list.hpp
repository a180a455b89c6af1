#pragma once

#include <map>

#include "formats/fields.hpp"
#include "formats/inputs.hpp"
#include "formats/sweep.hpp"

namespace convtune {

/// Gathers the layers of all inputs: applies --dtype, --layout, --pass and --batch, names layers and merges repeats.
class LayerList {
 public:
  /// Throws InputError if one of the four lists is malformed.
  explicit LayerList(const InputRequest& request);

  /// Throws InputError if the flags leave nothing of the layer, or the list passes kMaxProblems.
  void add(const StatedLayer& layer);

  /// The layers, with `notes` and then the list's own.
  Inputs finish(std::vector<std::string> notes);

 private:
  std::vector<Problem> variants(const StatedProblem& stated) const;
  void merge(Layer layer);

  std::vector<DataType> dtypes_;
  std::vector<Layout> layouts_;
  std::vector<Pass> passes_;
  std::vector<std::int64_t> batches_;
  bool dtype_was_open_ = false;
  bool layout_was_open_ = false;
  bool pass_was_open_ = false;

  std::vector<Layer> layers_;
  std::map<Problem, std::size_t> places_;
  std::size_t combinations_ = 0;
  SkippedCombinations skipped_;
  std::size_t merged_ = 0;
  std::string first_merged_;
  std::string padded_row_;  ///< the first layer that looks 1-D, but whose `pad` has reached h
};

}  // namespace convtune
