// A block of an operand, cut into the panels that a micro-kernel reads.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "made_once.h"
#include "product.h"

namespace stdops {

/// A block has `depth` rows and `width` columns, and a panel has `panel_width` of those columns. That is how `b` is
/// cut. `a` is cut in the same way once it is transposed.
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

/// Copies nothing.
template <class Sum>
Panels<Sum> in_place(Matrix<const Sum> block) {
  return {block, block.column_stride};
}

/// The value of each pattern of bits.
template <class Sum, class Element>
struct ValueTable {
  ValueTable() {
    for (size_t bits = 0; bits < std::size(values); ++bits) values[bits] = Element::from_bits(bits);
  }

  Sum values[1U << (8 * sizeof(Element))];
};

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

/// Reads the block in the order of its memory, if that is row after row.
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

/// Reads the block in the order of its memory, if that is column after column.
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

/// Converts the block to contiguous panels, one after another, and fills up the last with zeros.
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

}  // namespace stdops
