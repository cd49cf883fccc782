// Version numbers and compiler attributes. The build reads both numbers from this file.
#pragma once

#define OPMUX_VERSION "0.2.0"

/// Part of libopmux's file name. It changes whenever compiled libraries would stop working with the runtime.
#define OPMUX_ABI 2

#define OPMUX_API __attribute__((visibility("default")))
#define OPMUX_DETAIL_COLD __attribute__((cold, noinline))
#define OPMUX_DETAIL_INLINE inline __attribute__((always_inline))
#define OPMUX_DETAIL_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), false)

#if defined(__CUDACC__) || defined(__HIPCC__)
#define OPMUX_DETAIL_ANYWHERE __attribute__((host)) __attribute__((device))
#else
#define OPMUX_DETAIL_ANYWHERE
#endif
