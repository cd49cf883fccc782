- template: bench::mm
  params: [BM, BN]
  kernel: {CPU: empty_tile_cpu}
  heuristics:
    - {device: cpu, when: M <= 16, configs: [{BM: 16, BN: 128}]}
    - {device: cpu, configs: [{BM: 64, BN: 64}]}
