#pragma once

#include "core/measurement.hpp"

namespace convtune::samples {

inline Measurement ok_finalist(const std::string& provider, const std::string& config, const Timing& timing,
                               const std::set<Role>& roles) {
  return {.provider = provider,
          .config = config,
          .status = Status::ok,
          .stage = Stage::final,
          .plan = PlanInfo{},
          .timing = timing,
          .host_us = 5,
          .error = 1e-3,
          .verified = Coverage::full,
          .roles = roles};
}

}  // namespace convtune::samples
