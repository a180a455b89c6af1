#pragma once

#include "bench/local_testbed.hpp"

namespace convtune {

/// The first call in main. If the program was started as a worker, serves its parent and ends the process.
void serve_if_worker(int argc, char** argv, const ProviderFactory& make_providers);

}  // namespace convtune
