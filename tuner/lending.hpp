// Which candidates a cache may lend to other image sizes, and their check at a second one.
#pragma once

#include <span>

#include "tuner/search.hpp"

namespace convtune {

/// The same layer at about three quarters of its size, odd along every axis that it has. An upsampled axis has an odd
/// half. Nothing if that is no valid problem.
std::optional<Problem> second_size_of(const Problem& problem);

/// That size first. A kernel has another path for rows that come in whole pieces of 16 bytes, so if the problem's input
/// or output has no such rows, a size follows that does.
std::vector<Problem> sizes_to_verify(const Problem& problem);

/// The layer at a spread of sizes, with from a sixteenth of its pixels to sixteen times as many. Most are near its own.
std::vector<Problem> sizes_around(const Problem& problem);

/// Up to `most` of the candidates, so that the fastest of them at each size is as fast as can be. Each row has one
/// candidate's times at those sizes. The first candidate is always chosen, and no other that would gain next to
/// nothing.
std::vector<std::size_t> choose_spread(std::span<const std::vector<double>> times_us, std::size_t most);

/// The indices of the screened candidates that are worth lending. They are verified, if they were pruned. A tile that
/// fills the GPU exactly at one size leaves part of it idle at the next, so there are several.
std::vector<std::size_t> choose_lenders(Testbed& testbed, const Problem& problem, std::vector<Measurement>& candidates,
                                        const SearchOptions& options);

/// Gives a `second_size` to each of them that is a finalist and is right at all of those. The testbed is left on the
/// last.
void verify_lenders(Testbed& testbed, const Problem& problem, std::vector<Measurement>& candidates,
                    std::span<const std::size_t> lenders, L2Mode l2);

}  // namespace convtune
