// The files of other tools that convtune reads.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <utility>
#include "formats/problems/fields.hpp"

namespace convtune {

/// Gives a file in pieces, and then an empty one.
using NextBlock = std::function<std::string()>;

/// Has either `parse` or `stream`. Both add to `notes` what they skipped, and throw InputError with `source` and the
/// line; ImportedLayers does that for them.
struct Importer {
  std::string_view kind;  ///< as the help and messages list it
  /// Is given the whole text or, before a `stream`, its first block.
  bool (*recognises)(std::string_view text);
  std::vector<StatedLayer> (*parse)(std::string_view text, std::string_view source, std::vector<std::string>& notes);
  /// For a file that may be larger than the memory.
  std::vector<StatedLayer> (*stream)(const NextBlock& next_block, std::string_view source,
                                     std::vector<std::string>& notes);

  /// By whichever of the two it has.
  std::vector<StatedLayer> read(std::string_view text, std::string_view source, std::vector<std::string>& notes) const {
    return parse != nullptr ? parse(text, source, notes)
                            : stream([&] { return std::string(std::exchange(text, "")); }, source, notes);
  }
};

/// Every importer, each defined in its own file. The first that recognises a file reads it.
#define CONVTUNE_IMPORTERS kTorchTrace, kCudnnLog, kHlo, kMiopen, kBenchdnn
extern const Importer CONVTUNE_IMPORTERS;

}  // namespace convtune
