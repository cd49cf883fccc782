# Written by `opmux tune`, which adds to it. Give it to the build as one more of the library's HEURISTICS.
- template: demo::mm
  tuned: true
  params: [BM, BN, SPLIT]
  heuristics:
    - {device: cpu, op: mm, arch: avx512, dtype: float64, when: M == 24 and K == 64 and N == 512, configs: [{BM: 16, BN: 128, SPLIT: true}]}
    - {device: cpu, op: mm, arch: avx2, dtype: float32, when: M == 8 and K == 64 and N == 512, configs: [{BM: 64, BN: 64, SPLIT: false}]}
    - {device: cpu, op: mm, arch: avx2, dtype: float32, when: M == 24 and K == 64 and N == 512, configs: [{BM: 16, BN: 128, SPLIT: true}]}
    - {device: cpu, op: 'no', arch: baseline, configs: [{BM: 64, BN: 64, SPLIT: false}]}
    - {device: cuda, op: addmm, gpu: rocm, arch: gfx942, dtype: bfloat16, when: M == 1 and alpha == 0.5 and shift == 0 and causal == False, configs: [{BM: 64, BN: 64, SPLIT: false}]}
    - {device: cuda, op: addmm, gpu: cuda, arch: sm_90, dtype: float16, when: M == 1 and alpha == 1e-07 and shift == -1 and causal == True, configs: [{BM: 16, BN: 128, SPLIT: true}]}
- template: demo::sum
  tuned: true
  params: [BLOCK]
  heuristics:
    - {device: cpu, op: sum, arch: avx2, dtype: int64, when: N == 1000, configs: [{BLOCK: 256}]}
