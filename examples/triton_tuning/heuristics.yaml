# With no `kernel`, nothing is compiled: a config is the keyword arguments of a launch.
- template: triton_tuning::softmax
  params: [BLOCK, num_warps]
  nearest: [ROWS, COLUMNS]
  heuristics:
    - {when: COLUMNS <= 256, configs: [{BLOCK: 256, num_warps: 2}, {BLOCK: 64, num_warps: 1}]}
    - {configs: [{BLOCK: 1024, num_warps: 4}, {BLOCK: 4096, num_warps: 8}, {BLOCK: 256, num_warps: 2}]}
