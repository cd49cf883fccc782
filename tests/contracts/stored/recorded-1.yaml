# The operators that a program called, recorded by opmux.
include_all_operators: false
operators:
  demo::add.out: {include_all_overloads: false}
  demo::copy: {include_all_overloads: false}
  demo::mm: {include_all_overloads: false}
  other::scale: {include_all_overloads: false}
kernel_metadata:
  demo::copy: [Bool, Byte, UInt16, UInt32, UInt64, Char, Short, Int, Long, Half, BFloat16, Float, Double, ComplexHalf, ComplexFloat, ComplexDouble, Float8_e4m3fn, Float8_e4m3fnuz, Float8_e5m2, Float8_e5m2fnuz, Float8_e8m0fnu]
  demo::mm: [Half, Float]
  other::scale: [Double]
