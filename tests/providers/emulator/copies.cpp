// The asynchronous copies. A target holds NaN from a copy's issue until it lands.
#include <algorithm>

#include "providers/emulator/instructions.hpp"
#include "providers/emulator/tensor_map.hpp"

namespace emulator {
namespace {

using Place = std::array<int, 5>;

void copy_by_thread(const Statement& s) {
  const unsigned bytes = s.order.size() == 4 ? s.word(2) : 16;
  const unsigned present = s.word(s.order.size() - 1);
  char* target = shared_bytes_at(s.word(0), bytes, bytes);
  const char* source = s.at<const char*>(1);
  if (reinterpret_cast<std::uintptr_t>(source) % bytes != 0) fault("a misaligned source of cp.async");
  std::memset(target, 0xff, bytes);
  issue(self().copies, [=] {
    std::memset(target, 0, bytes);
    std::memcpy(target, source, present);
  });
}

void send_to_block(const Statement& s) {
  const std::array values{s.word(1), s.word(2), s.word(3), s.word(4)};
  issue([values, target = shared_bytes_at(s.word(0), 16, 16), barrier = &barrier_at(s.word(5))] {
    std::memcpy(target, values.data(), 16);
    barrier->update(0, -16);
  });
}

Place place_from(const Statement& s, std::size_t first, const TensorMap& map) {
  Place place{};
  for (std::size_t i = 0; i < map.rank; ++i) place.at(i) = s.at<int>(first + i);
  if (place[0] * map.stride_bytes[0] % 16 != 0) fault("a box that does not start at a multiple of 16 bytes");
  return place;
}

std::vector<Place> rows_of_box(const TensorMap& map, const Place& corner) {
  std::vector<Place> rows;
  for (int i = 0; i < map.box[1] * map.box[2] * map.box[3]; ++i) {
    rows.push_back({corner[0], corner[1] + i % map.box[1], corner[2] + i / map.box[1] % map.box[2],
                    corner[3] + i / map.box[1] / map.box[2], corner[4]});
  }
  return rows;
}

/// The statement's offsets, one for each axis, start at operand `first_offset`.
std::vector<Place> im2col_rows(const TensorMap& map, Place window, const Statement& s, std::size_t first_offset) {
  const std::size_t axes = map.rank - 2U;
  Place offsets{};
  for (std::size_t axis = 0; axis < axes; ++axis) {
    offsets.at(axis + 1) = s.at<std::uint16_t>(first_offset + axis);
    if (offsets.at(axis + 1) >> (16 / axes) != 0) fault("an im2col offset with too many bits");
    const int corner = window.at(axis + 1);
    if (corner < map.lower.at(axis) || corner >= map.sizes.at(axis + 1) + map.upper.at(axis))
      fault("an im2col window outside the bounding box");
  }
  std::vector<Place> rows;
  for (int i = 0; i < map.box[1]; ++i) {
    std::ranges::transform(window, offsets, rows.emplace_back().begin(), std::plus{});
    std::size_t axis = 0;
    for (; axis < axes; ++axis) {
      window.at(axis + 1) += map.steps.at(axis);
      if (window.at(axis + 1) < map.sizes.at(axis + 1) + map.upper.at(axis)) break;
      window.at(axis + 1) = map.lower.at(axis);
    }
    if (axis == axes) ++window.at(axes + 1);
  }
  return rows;
}

/// Calls visit(element in shared memory, element in the tensor or null, bytes). A tile's address has the low bits of
/// its pointer.
template <class Visit>
void for_box_elements(const TensorMap& map, const std::vector<Place>& rows, char* tile, Visit visit) {
  const auto bytes = static_cast<unsigned>(map.stride_bytes[0]);
  const auto misalignment = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(tile) % 1024);
  unsigned offset = misalignment;
  for (Place place : rows) {
    for (int i = 0; i < map.box[0]; ++i, ++place[0], offset += bytes) {
      std::int64_t at = 0;
      bool is_inside = true;
      for (std::size_t axis = 0; axis < map.rank; ++axis) {
        is_inside = is_inside && place[axis] >= 0 && place[axis] < map.sizes[axis];
        at += place[axis] * map.stride_bytes[axis];
      }
      visit(tile - misalignment + swizzled(offset, map.row_bytes()), is_inside ? map.tensor + at : nullptr, bytes);
    }
  }
}

void load_tile(const TensorMap& map, const std::vector<Place>& rows, unsigned target, unsigned barrier_address) {
  const auto all_bytes = static_cast<unsigned>(rows.size()) * map.row_bytes();
  char* tile = shared_bytes_at(target, all_bytes, 128);
  std::memset(tile, 0xff, all_bytes);
  issue([=, barrier = &barrier_at(barrier_address)] {
    for_box_elements(map, rows, tile, [&](char* shared, const char* global, unsigned bytes) {
      unsigned bits = 0;
      if (global != nullptr) std::memcpy(&bits, global, bytes);
      if (map.rounds_to_tf32) bits = rounded_to_tf32(bits);
      std::memcpy(shared, &bits, bytes);
    });
    barrier->update(0, -std::int64_t{all_bytes});
  });
}

void load_by_engine(const Statement& s) {
  const TensorMap& map = *s.at<const TensorMap*>(1);
  const Place corner = place_from(s, 2, map);
  const unsigned barrier = s.word(2U + map.rank);
  const auto rows = s.has("im2col") ? im2col_rows(map, corner, s, 3U + map.rank) : rows_of_box(map, corner);
  if (!s.has("multicast")) {
    load_tile(map, rows, s.word(0), barrier);
    return;
  }
  for (unsigned rank = 0; rank < 16; ++rank) {
    if ((s.at<std::uint16_t>(s.order.size() - 1) >> rank & 1) != 0)
      load_tile(map, rows, map_shared_rank(s.word(0), rank), map_shared_rank(barrier, rank));
  }
}

void store_by_engine(const Statement& s) {
  const TensorMap& map = *s.at<const TensorMap*>(0);
  const auto rows = rows_of_box(map, place_from(s, 1, map));
  char* tile = shared_bytes_at(s.word(1U + map.rank), static_cast<unsigned>(rows.size()) * map.row_bytes(), 128);
  issue(self().stores, [=] {
    for_box_elements(map, rows, tile, [](const char* shared, char* global, unsigned bytes) {
      if (global != nullptr) std::memcpy(global, shared, bytes);
    });
  });
}

}  // namespace

std::vector<Instruction> copy_instructions() {
  using S = const Statement&;
  return {{"cp.async.ca.", copy_by_thread},
          {"cp.async.cg.", copy_by_thread},
          {"cp.async.commit_group", [](S) { self().copies.commit(); }},
          {"cp.async.wait_group", [](S s) { self().copies.finish_all_but(s.word(0)); }},
          {"st.async", send_to_block},
          {"d.shared::cluster.global", load_by_engine},
          {"d.global.shared::cta.bulk_group", store_by_engine},
          {"cp.async.bulk.commit_group", [](S) { self().stores.commit(); }},
          {"cp.async.bulk.wait_group", [](S s) { self().stores.finish_all_but(s.word(0)); }}};
}

}  // namespace emulator
