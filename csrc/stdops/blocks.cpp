// The result is cut into blocks, and one thread computes a block from start to end. For each slice of the depth, it
// packs a block of `b`, which then stays in L2, and sweeps it with strips of `a`, each of which stays in L1.
#include "blocks.h"

#include <opmux/parallel.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <vector>

namespace stdops {
namespace {

// Packing: a block of an operand is cut into the panels that a micro-kernel reads

/// A block has `depth` rows and `width` columns, and a panel has `panel_width` of those columns. That describes `b`,
/// and `a` once it is transposed.
struct PanelShape {
  int64_t depth;
  int64_t width;
  int64_t panel_width;
};

template <class Sum>
struct Panels {
  /// The panel that starts at this column of the block.
  Matrix<const Sum> at(int64_t column) const {
    return {first.data + column * step, first.row_stride, first.column_stride};
  }

  Matrix<const Sum> first;
  int64_t step;
};

/// The panels of a block that needs no packing.
template <class Sum>
Panels<Sum> in_place(Matrix<const Sum> block) {
  return {block, block.column_stride};
}

/// The value of each bit pattern of `Element`.
template <class Sum, class Element>
struct ValueTable {
  ValueTable() {
    for (size_t bits = 0; bits < std::size(values); ++bits) values[bits] = Element::from_bits(bits);
  }

  Sum values[1U << (8 * sizeof(Element))];
};

/// Returns what `place` points to, creating it first if it is null. It is never freed. A function-local static would
/// not do, since its guard stays locked in a child that is forked during the construction.
template <class T>
T& made_once(std::atomic<T*>& place) {
  T* existing = place;
  if (existing != nullptr) return *existing;
  auto made = std::make_unique<T>();
  return place.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

/// A function from an element to its value. Decoding float16 or float8 takes several times as long as looking it up.
template <class Sum, class Element>
auto widening() {
  if constexpr (std::is_arithmetic_v<Element> || std::is_same_v<Element, opmux::BFloat16>) {
    return [](Element element) { return static_cast<Sum>(element); };
  } else {
    static std::atomic<const ValueTable<Sum, Element>*> table = nullptr;
    return [values = made_once(table).values](Element element) { return values[element.bits()]; };
  }
}

/// Packs a row-major block, reading it in memory order.
template <class Sum, class Element>
void pack_rows(Matrix<const Element> block, PanelShape shape, Sum* packed) {
  constexpr int64_t kRowsAtOnce = 8;
  const auto widen = widening<Sum, Element>();
  for (int64_t top = 0; top < shape.depth; top += kRowsAtOnce) {
    for (int64_t left = 0; left < shape.width; left += shape.panel_width) {
      const Matrix<Sum> panel{packed + left * shape.depth, shape.panel_width, 1};
      const int64_t count = std::min(shape.panel_width, shape.width - left);
      for (int64_t k = top; k < std::min(top + kRowsAtOnce, shape.depth); ++k) {
        for (int64_t j = 0; j < count; ++j) panel(k, j) = widen(block(k, left + j));
      }
    }
  }
}

/// Packs a column-major block, reading it in memory order.
template <class Sum, class Element>
void pack_columns(Matrix<const Element> block, PanelShape shape, Sum* packed) {
  constexpr int64_t kColumnsAtOnce = 4;
  const auto widen = widening<Sum, Element>();
  for (int64_t left = 0; left < shape.width; left += shape.panel_width) {
    const Matrix<Sum> panel{packed + left * shape.depth, shape.panel_width, 1};
    const int64_t count = std::min(shape.panel_width, shape.width - left);
    int64_t j = 0;
    for (; j + kColumnsAtOnce <= count; j += kColumnsAtOnce) {
      for (int64_t k = 0; k < shape.depth; ++k) {
        Sum part[kColumnsAtOnce];  // read first, so that it is stored as one vector
        for (int64_t i = 0; i < kColumnsAtOnce; ++i) part[i] = widen(block(k, left + j + i));
        std::copy_n(part, kColumnsAtOnce, &panel(k, j));
      }
    }
    for (; j < count; ++j) {
      for (int64_t k = 0; k < shape.depth; ++k) panel(k, j) = widen(block(k, left + j));
    }
  }
}

/// Converts the block to contiguous panels, one after another, and pads the last with zeros.
template <class Sum, class Element>
Panels<Sum> pack(Matrix<const Element> block, PanelShape shape, Sum* packed) {
  const int64_t in_whole_panels = shape.width / shape.panel_width * shape.panel_width;
  if (in_whole_panels < shape.width) {
    std::fill_n(packed + in_whole_panels * shape.depth, shape.panel_width * shape.depth, Sum{});
  }
  if (shape.width > 1 && std::abs(block.column_stride) <= std::abs(block.row_stride)) {
    pack_rows(block, shape, packed);
  } else {
    pack_columns(block, shape, packed);
  }
  // Panels of one column make up one matrix, of which a kernel may read several columns.
  return {{packed, shape.panel_width, shape.panel_width == 1 ? shape.depth : 1}, shape.depth};
}

// Blocking

/// Fewer multiplications than this take less time than waking a thread.
constexpr double kWorkPerThread = 1 << 22;
/// Rows that span no more than this many bytes stay in L1 at any address.
constexpr int64_t kL1Bytes = 16 << 10;

struct alignas(64) CacheLine {
  CacheLine() {}  // NOLINT(modernize-use-equals-default): a vector would then zero pages that may never be used
  std::byte bytes[64];
};

/// Uninitialised memory, valid until this thread's next call. It is reused, since new pages cost more than packing.
void* scratch_memory(int64_t bytes) {
  thread_local std::vector<CacheLine> kept;
  kept.resize(std::max<size_t>(kept.size(), divide_up(bytes, sizeof(CacheLine))));
  return kept.data();
}

/// The division of one dimension into blocks that are as equal as whole tiles allow.
struct Cut {
  static Cut into(int64_t blocks, int64_t size, int64_t tile) {
    const int64_t step = round_up(divide_up(size, blocks), tile);
    return {step, divide_up(size, step)};
  }

  int64_t step;
  int64_t blocks;
};

/// A part of the result.
struct Region {
  Position corner;
  int64_t rows;
  int64_t columns;
};

template <class Sum>
class BlockedProduct {
 public:
  BlockedProduct(const Product<Sum>& product, const Matrices<Sum>& out, const Tiling<Sum>& tiling, int threads)
      : product_(product), out_(out), tiling_(tiling) {
    int64_t down = divide_up(product.rows, tiling.block_rows);
    int64_t across = divide_up(product.columns, tiling.block_columns);
    // Smaller blocks, if some threads would otherwise have much less to do than others.
    const auto is_uneven = [&](int64_t blocks) { return blocks % threads != 0 && blocks < int64_t{4} * threads; };
    while (is_uneven(product.batches * down * across)) {
      const bool blocks_are_tall = product.rows / down > product.columns / across;
      ++(blocks_are_tall ? down : across);
    }
    rows_ = Cut::into(down, product.rows, tiling.tile_rows);
    columns_ = Cut::into(across, product.columns, tiling.tile_columns);
    const int64_t depth = std::max<int64_t>(product.depth, 1);  // an empty sum still has to be written
    depth_ = Cut::into(divide_up(depth, tiling.block_depth), depth, 1);
  }

  int64_t block_count() const { return product_.batches * rows_.blocks * columns_.blocks; }

  void multiply_block(int64_t index) const {
    const int64_t top = index / columns_.blocks % rows_.blocks * rows_.step;
    const int64_t left = index % columns_.blocks * columns_.step;
    const Region block{{index / columns_.blocks / rows_.blocks, top, left},
                       std::min(rows_.step, product_.rows - top),
                       std::min(columns_.step, product_.columns - left)};
    const Scratch scratch = find_scratch();
    for (int64_t slice = 0; slice < depth_.blocks; ++slice) multiply_slice(block, slice, scratch);
  }

 private:
  /// In this order, so that the two that are read as vectors are aligned for that.
  struct Scratch {
    Sum* packed_b;
    Sum* sums;
    Sum* packed_a;
  };

  Scratch find_scratch() const {
    const int64_t b_size = depth_.step * columns_.step;
    const int64_t sums_size = rows_.step * columns_.step;
    const int64_t a_size = rows_.step * depth_.step;
    auto* memory = static_cast<Sum*>(scratch_memory((b_size + sums_size + a_size) * sizeof(Sum)));
    return {memory, memory + b_size, memory + b_size + sums_size};
  }

  void multiply_slice(const Region& block, int64_t slice, const Scratch& scratch) const {
    const auto [batch, top, left] = block.corner;
    const int64_t front = slice * depth_.step;
    const int64_t depth = std::min(depth_.step, product_.depth - front);
    const Panels<Sum> a = panels_of_a({batch, top, front}, depth, block.rows, scratch.packed_a);
    const Panels<Sum> b = panels_of_b({batch, front, left}, depth, block.columns, scratch.packed_b);

    for (int64_t i = 0; i < block.rows; i += tiling_.tile_rows) {
      // With one slice, no strip of sums is needed again, and so all can use the same memory.
      const Matrix<Sum> sums{scratch.sums + (depth_.blocks > 1 ? i * columns_.step : 0), columns_.step, 1};
      Tile<Sum> tile{a.at(i).transposed(), {}, sums, std::min(tiling_.tile_rows, block.rows - i), 0, depth, slice > 0};
      const bool is_followed = i + 2 * tiling_.tile_rows <= block.rows;
      for (int64_t j = 0; j < block.columns; j += tiling_.tile_columns) {
        if (is_followed && j < depth) prefetch_column(a.at(i + tiling_.tile_rows).transposed(), j);
        tile.b = b.at(j);
        tile.columns = std::min(tiling_.tile_columns, block.columns - j);
        tile.sums.data = &sums(0, j);
        tiling_.multiply_tile(tile);
      }
      if (slice + 1 == depth_.blocks) finish({{batch, top + i, left}, tile.rows, block.columns}, sums);
    }
  }

  /// Each tile prefetches a little of the next strip, whose rows are too short for the hardware prefetcher.
  void prefetch_column(Matrix<const Sum> strip, int64_t column) const {
    for (int64_t i = 0; i < tiling_.tile_rows; ++i) __builtin_prefetch(&strip(i, column), /*rw=*/0, /*locality=*/2);
  }

  Panels<Sum> panels_of_a(Position corner, int64_t depth, int64_t rows, Sum* packed) const {
    if (can_read_a_in_place(depth)) return in_place(product_.a.from(corner).transposed());
    const bool packs_row_by_row = tiling_.takes_dot_products || product_.a.column_stride() == 1;
    const PanelShape shape{depth, rows, packs_row_by_row ? 1 : tiling_.tile_rows};
    Panels<Sum> panels{};
    product_.a.visit(corner, [&](auto block) { panels = pack(block.transposed(), shape, packed); });
    return panels;
  }

  Panels<Sum> panels_of_b(Position corner, int64_t depth, int64_t columns, Sum* packed) const {
    if (can_read_b_in_place(depth, columns)) return in_place(product_.b.from(corner));
    const PanelShape shape{depth, columns, tiling_.takes_dot_products ? 1 : tiling_.tile_columns};
    Panels<Sum> panels{};
    product_.b.visit(corner, [&](auto block) { panels = pack(block, shape, packed); });
    return panels;
  }

  bool can_read_a_in_place(int64_t depth) const {
    if (product_.a.needs_conversion()) return false;
    if (product_.a.column_stride() == 1) return true;
    return !tiling_.takes_dot_products && stays_in_l1(depth, product_.a.column_stride());
  }

  bool can_read_b_in_place(int64_t depth, int64_t columns) const {
    if (product_.b.needs_conversion()) return false;
    if (tiling_.takes_dot_products) return product_.b.row_stride() == 1;
    const bool has_whole_vectors = product_.b.column_stride() == 1 && columns % tiling_.tile_columns == 0;
    const bool is_read_once = product_.rows <= tiling_.tile_rows;
    return has_whole_vectors && (is_read_once || stays_in_l1(depth, product_.b.row_stride()));
  }

  static bool stays_in_l1(int64_t count, int64_t stride) {
    return count * std::abs(stride) <= kL1Bytes / int64_t{sizeof(Sum)};
  }

  /// Scales, adds and stores a strip of sums while it is still in L1.
  void finish(const Region& strip, Matrix<Sum> sums) const {
    const auto with_each = [sums, strip](auto other, auto update) {
      for (int64_t i = 0; i < strip.rows; ++i) {
        Sum* row = &sums(i, 0);
        for (int64_t j = 0; j < strip.columns; ++j) update(row[j], other(i, j));
      }
    };
    const auto scale = [](Sum& sum, Sum factor) { sum *= factor; };
    if (product_.alpha != 1) with_each(Matrix<const Sum>{&product_.alpha, 0, 0}, scale);
    if (product_.scale_a.is_given()) {
      with_each(product_.scale_a.from(strip.corner), scale);
      with_each(product_.scale_b.from(strip.corner), scale);
    }
    if (product_.addend.is_given()) {
      const auto add = [beta = product_.beta](Sum& sum, auto term) { sum += beta * static_cast<Sum>(term); };
      product_.addend.visit(strip.corner, [&](auto addend) { with_each(addend, add); });
    }
    out_.visit(strip.corner, [&](auto out) { with_each(out, [](Sum sum, auto& result) { result = sum; }); });
  }

  const Product<Sum>& product_;
  const Matrices<Sum>& out_;
  const Tiling<Sum>& tiling_;
  Cut rows_;
  Cut columns_;
  Cut depth_;
};

/// How many threads the product could keep busy.
template <class Sum>
double useful_threads(const Product<Sum>& product) {
  // A product with few rows or columns waits for memory, and takes as long as if it had these.
  const auto padded = [](int64_t size) { return std::max(static_cast<double>(size), 8.0); };
  return padded(product.rows) * padded(product.columns) * padded(product.depth) * product.batches / kWorkPerThread;
}

}  // namespace

template <class Sum>
void multiply_in_blocks(const Product<Sum>& product, const Matrices<Sum>& out, const Tiling<Sum>& tiling) {
  const double useful = useful_threads(product);
  const int threads = useful < 2 ? 1 : static_cast<int>(std::min<double>(useful, opmux::parallel_threads()));
  const BlockedProduct<Sum> blocked(product, out, tiling, threads);
  const int64_t blocks = blocked.block_count();
  const auto multiply = [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) blocked.multiply_block(index);
  };
  if (threads == 1) return multiply(0, blocks);
  opmux::parallel_for(0, blocks, static_cast<int64_t>(static_cast<double>(blocks) / useful), multiply);
}

template void multiply_in_blocks(const Product<float>&, const Matrices<float>&, const Tiling<float>&);
template void multiply_in_blocks(const Product<double>&, const Matrices<double>&, const Tiling<double>&);
template void multiply_in_blocks(const Product<uint32_t>&, const Matrices<uint32_t>&, const Tiling<uint32_t>&);
template void multiply_in_blocks(const Product<uint64_t>&, const Matrices<uint64_t>&, const Tiling<uint64_t>&);

}  // namespace stdops
