// Ownership and exceptions over convtune.h, which documents each call. It needs C++17.
#pragma once

#include <convtune/convtune.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>

namespace convtune::api {

class Error : public std::runtime_error {
 public:
  explicit Error(convtune_status status) : std::runtime_error(convtune_last_error()), status_(status) {}

  convtune_status status() const { return status_; }

 private:
  convtune_status status_;
};

inline void check(convtune_status status) {
  if (status != CONVTUNE_OK) throw Error(status);
}

struct Options : convtune_options {
  Options() : convtune_options CONVTUNE_OPTIONS_INIT {}
};

struct Operands : convtune_operands {
  Operands() : convtune_operands CONVTUNE_OPERANDS_INIT {}
};

struct Problem : convtune_problem {
  Problem() : convtune_problem CONVTUNE_PROBLEM_INIT {}
  explicit Problem(const std::string& text) : Problem() { check(convtune_problem_parse(text.c_str(), this)); }

  std::string text() const {
    std::array<char, CONVTUNE_PROBLEM_TEXT_BYTES> buffer{};
    check(convtune_problem_text(this, buffer.data(), buffer.size()));
    return buffer.data();
  }

  convtune_sizes sizes() const {
    convtune_sizes result = CONVTUNE_SIZES_INIT;
    check(convtune_problem_sizes(this, &result));
    return result;
  }
};

/// It may outlive its cache.
class Plan {
 public:
  /// Takes ownership.
  explicit Plan(convtune_plan* plan) : plan_(plan, convtune_plan_destroy) {}

  convtune_plan_info info() const {
    convtune_plan_info result = CONVTUNE_PLAN_INFO_INIT;
    check(convtune_plan_get_info(get(), &result));
    return result;
  }

  convtune_record record() const {
    convtune_record result = CONVTUNE_RECORD_INIT;
    check(convtune_plan_get_record(get(), &result));
    return result;
  }

  void prepare(const convtune_operands& operands, void* stream = nullptr) const {
    check(convtune_plan_prepare(get(), &operands, stream));
  }

  void run(const convtune_operands& operands, void* stream = nullptr) const {
    check(convtune_plan_run(get(), &operands, stream));
  }

  convtune_plan* get() const { return plan_.get(); }

 private:
  std::unique_ptr<convtune_plan, decltype(&convtune_plan_destroy)> plan_;
};

class Cache {
 public:
  /// A cache or a bundle, for a GPU's number or CONVTUNE_DEVICE_CPU.
  explicit Cache(const std::string& path, int device = 0) : Cache(open(path.c_str(), device)) {}

  /// Every plan comes from a heuristic.
  static Cache empty(int device = 0) { return Cache(open(nullptr, device)); }

  convtune_record lookup(const convtune_problem& problem, const convtune_options& options = Options()) const {
    convtune_record result = CONVTUNE_RECORD_INIT;
    check(convtune_cache_lookup(get(), &problem, &options, &result));
    return result;
  }

  Plan plan(const convtune_problem& problem, const convtune_options& options = Options()) const {
    convtune_plan* created = nullptr;
    check(convtune_plan_create(get(), &problem, &options, &created));
    return Plan(created);
  }

  Plan plan(const std::string& problem, const convtune_options& options = Options()) const {
    return plan(Problem(problem), options);
  }

  convtune_cache* get() const { return cache_.get(); }

 private:
  explicit Cache(convtune_cache* cache) : cache_(cache, convtune_cache_close) {}

  static convtune_cache* open(const char* path, int device) {
    convtune_cache* opened = nullptr;
    check(convtune_cache_open(path, device, &opened));
    return opened;
  }

  std::unique_ptr<convtune_cache, decltype(&convtune_cache_close)> cache_;
};

}  // namespace convtune::api
