// Between the structs of convtune.h and our own. Reading throws InputError, naming the field.
#pragma once

#include <convtune/convtune.h>

#include <cstddef>

#include "runtime/planner.hpp"

namespace convtune {

/// Each struct's size in the first version, which is the least that a caller may give.
template <class Struct>
inline constexpr std::size_t kFirstSize = 0;
template <>
inline constexpr std::size_t kFirstSize<convtune_problem> = 208;
template <>
inline constexpr std::size_t kFirstSize<convtune_sizes> = 64;
template <>
inline constexpr std::size_t kFirstSize<convtune_options> = 24;
template <>
inline constexpr std::size_t kFirstSize<convtune_record> = 64;
template <>
inline constexpr std::size_t kFirstSize<convtune_plan_info> = 64;
template <>
inline constexpr std::size_t kFirstSize<convtune_operands> = 72;

/// An older caller's struct is filled up with zeros. A newer caller's must have only zeros in the fields unknown here.
void read_struct_bytes(const char* name, const void* given, void* own, std::size_t own_size, std::size_t first_size);

/// Writes as much as the caller has room for, and zeros in the fields unknown here.
void write_struct_bytes(const char* name, void* given, const void* own, std::size_t own_size, std::size_t first_size);

template <class Struct>
Struct read_struct(const char* name, const Struct* given) {
  static_assert(kFirstSize<Struct> > 0 && kFirstSize<Struct> <= sizeof(Struct));
  Struct own{};
  read_struct_bytes(name, given, &own, sizeof own, kFirstSize<Struct>);
  return own;
}

template <class Struct>
void write_struct(const char* name, Struct* given, const Struct& own) {
  static_assert(kFirstSize<Struct> > 0 && kFirstSize<Struct> <= sizeof(Struct));
  write_struct_bytes(name, given, &own, sizeof own, kFirstSize<Struct>);
}

Problem from_c(const convtune_problem* given);
/// Null gives the defaults.
PlanRequest from_c(const convtune_options* given);
Operands from_c(const convtune_operands& given, Pass pass);

/// Throws InputError, and writes nothing, if the caller is too old to know such a problem.
void write_problem(convtune_problem* given, const Problem& problem);
convtune_sizes sizes_to_c(const Problem& problem);
convtune_record to_c(const Record& record);
/// Its texts point into the plan.
convtune_plan_info to_c(const ChosenPlan& plan);

}  // namespace convtune
