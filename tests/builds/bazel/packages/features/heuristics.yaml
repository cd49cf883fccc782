- template: mine::tile
  params: [BM]
  heuristics:
    - {device: cpu, configs: [{BM: 64}]}
