# The configs of the template that all matrix operators share. A call gets those of every row that matches, and runs the
# first; the tuner times them all. The sections below are the four levels of the lookup order.
#
#   BM, BN  The block of the result that one CPU thread, or one block of GPU threads, computes.
#   BK      The terms of each sum that it takes at a time.
#   TM, TN  The tile of sums in one thread's registers. On the CPU, TN counts vectors unless DOT is set.
#   BITS    The CPU's vectors: 128 (SSE2 or NEON), 256 (AVX2) or 512 (AVX-512).
#   DOT     Whether the CPU takes dot products along K, in the place of outer products.
#
# Conditions see an M x K matrix times a K x N one, their strides along K as A_STEP and B_STEP, and CORES.
# The rows for AVX2 and the baseline were measured. The others are reasoned from the sizes of registers and caches.
- template: stdops::mm
  params: [BM, BN, BK, TM, TN, BITS, DOT]
  nearest: [M, N, K, A_STEP, B_STEP]
  kernel: {CPU: mm_tile_cpu, CUDA: mm_tile_gpu}
  heuristics:
    # 1. One device, one op. scaled_mm converts its left matrix again for each block across, so its blocks are wide.
    - device: cpu
      op: scaled_mm
      arch: [avx512]
      when: M > 32 and N > 256
      configs:
        - {BM: 512, BN: 1024, BK: 128, TM: 6, TN: 4, BITS: 512, DOT: false}
    - device: cpu
      op: scaled_mm
      arch: [avx2]
      when: M > 32 and N > 256
      configs:
        - {BM: 512, BN: 1024, BK: 128, TM: 6, TN: 2, BITS: 256, DOT: false}

    # 2. Any device, one op. A batch of tiny matrices would leave most of a larger tile empty.
    - op: bmm
      when: &tiny M <= 4 and N <= 4 and K <= 16
      configs: &smallest
        - {BM: 16, BN: 16, BK: 16, TM: 4, TN: 1, BITS: 128, DOT: false}
    - {op: baddbmm, when: *tiny, configs: *smallest}

    # 3. One device, any op.
    # A skinny product waits for memory, so it reads its large matrix once, where it lies. AVX-512 would add nothing.
    - device: cpu
      arch: [avx2]
      when: &row_times_columns M == 1 and B_STEP == 1 and K >= 32
      configs:
        - {BM: 32, BN: 32, BK: 2048, TM: 1, TN: 8, BITS: 256, DOT: true}
    - device: cpu
      arch: [avx2]
      when: &rows_times_column N == 1 and A_STEP == 1 and K >= 32
      configs:
        - {BM: 32, BN: 32, BK: 2048, TM: 8, TN: 1, BITS: 256, DOT: true}
    - device: cpu
      arch: [avx2]
      when: &few_dot_products (M <= 16 and B_STEP == 1 or N <= 4 and A_STEP == 1) and K >= 128
      configs:
        - {BM: 256, BN: 24, BK: 2048, TM: 4, TN: 3, BITS: 256, DOT: true}
    - device: cpu
      arch: [avx2]
      when: &row_times_rows M == 1 and N >= 64 and B_STEP != 1
      configs:
        - {BM: 512, BN: 4096, BK: 8, TM: 1, TN: 8, BITS: 256, DOT: false}
    - device: cpu
      arch: [avx2]
      when: &few_rows M <= 4 and N >= 256 and B_STEP != 1
      configs:
        - {BM: 512, BN: 4096, BK: 8, TM: 4, TN: 2, BITS: 256, DOT: false}
    - device: cpu
      arch: [avx2]
      when: M <= 32 and N >= 512 and B_STEP != 1
      configs:
        - {BM: 512, BN: 1024, BK: 32, TM: 4, TN: 3, BITS: 256, DOT: false}
        - {BM: 512, BN: 1024, BK: 64, TM: 6, TN: 2, BITS: 256, DOT: false}
    - device: cpu
      arch: [avx2]
      when: N <= 8
      configs:
        - {BM: 512, BN: 16, BK: 2048, TM: 8, TN: 1, BITS: 256, DOT: false}

    # Any other waits for arithmetic. Its tile fills the registers, and BK x BN elements fill about half of L2.
    - device: cpu
      arch: [avx512]
      when: N > 32
      configs:
        - {BM: 512, BN: 256, BK: 256, TM: 6, TN: 4, BITS: 512, DOT: false}
        - {BM: 1024, BN: 512, BK: 256, TM: 6, TN: 4, BITS: 512, DOT: false}
    - device: cpu
      arch: [avx2]
      dtype: [float64, int64]
      configs:
        - {BM: 512, BN: 128, BK: 256, TM: 6, TN: 2, BITS: 256, DOT: false}
    - device: cpu
      arch: [avx2]
      configs:
        - {BM: 1024, BN: 256, BK: 256, TM: 6, TN: 2, BITS: 256, DOT: false}
        - {BM: 1024, BN: 128, BK: 512, TM: 6, TN: 2, BITS: 256, DOT: false}
        - {BM: 1024, BN: 64, BK: 1024, TM: 6, TN: 2, BITS: 256, DOT: false}
        - {BM: 1024, BN: 192, BK: 384, TM: 4, TN: 3, BITS: 256, DOT: false}
        - {BM: 1024, BN: 256, BK: 256, TM: 4, TN: 2, BITS: 256, DOT: false}

    # The same with 128 bits. NEON has twice the registers of SSE2.
    - device: cpu
      when: *row_times_columns
      configs:
        - {BM: 32, BN: 32, BK: 2048, TM: 1, TN: 8, BITS: 128, DOT: true}
    - device: cpu
      when: *rows_times_column
      configs:
        - {BM: 32, BN: 32, BK: 2048, TM: 8, TN: 1, BITS: 128, DOT: true}
    - device: cpu
      when: *few_dot_products
      configs:
        - {BM: 256, BN: 24, BK: 2048, TM: 4, TN: 2, BITS: 128, DOT: true}
    - device: cpu
      when: *row_times_rows
      configs:
        - {BM: 512, BN: 4096, BK: 8, TM: 1, TN: 8, BITS: 128, DOT: false}
    - device: cpu
      when: *few_rows
      configs:
        - {BM: 512, BN: 4096, BK: 8, TM: 4, TN: 2, BITS: 128, DOT: false}
    - device: cpu
      arch: [neon]
      when: N > 8
      configs:
        - {BM: 512, BN: 256, BK: 256, TM: 6, TN: 4, BITS: 128, DOT: false}
    - device: cpu
      arch: [baseline]
      configs:
        - {BM: 512, BN: 192, BK: 256, TM: 4, TN: 3, BITS: 128, DOT: false}

    # On a GPU, most of a tall tile would be empty if there are few rows. A large tile reads less, but pays only when
    # there are enough tiles for all cores.
    - device: cuda
      gpu: cuda
      when: M <= 16
      configs:
        - {BM: 16, BN: 128, BK: 16, TM: 1, TN: 8, BITS: 0, DOT: false}
    - device: cuda
      gpu: cuda
      arch: [sm_90]
      when: M * N >= 128 * 128 * CORES
      configs:
        - {BM: 128, BN: 128, BK: 8, TM: 8, TN: 8, BITS: 0, DOT: false}
    - device: cuda
      gpu: cuda
      configs:
        - {BM: 64, BN: 64, BK: 16, TM: 4, TN: 4, BITS: 0, DOT: false}
    - device: cuda
      gpu: rocm
      when: M <= 16
      configs:
        - {BM: 16, BN: 64, BK: 32, TM: 1, TN: 4, BITS: 0, DOT: false}
    - device: cuda
      gpu: rocm
      arch: [gfx90a, gfx942]
      when: M * N >= 128 * 64 * CORES
      configs:
        - {BM: 128, BN: 64, BK: 16, TM: 8, TN: 4, BITS: 0, DOT: false}
    - device: cuda
      gpu: rocm
      configs:
        - {BM: 64, BN: 64, BK: 32, TM: 4, TN: 4, BITS: 0, DOT: false}

    # 4. Any device, any op: small enough to run anywhere.
    - configs:
        - {BM: 64, BN: 32, BK: 32, TM: 4, TN: 2, BITS: 128, DOT: false}
