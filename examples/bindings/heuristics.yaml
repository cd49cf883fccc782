# The values are not tuned.
- template: fir::correlate
  params: [BLOCK]
  heuristics:
    - {when: K <= 8, configs: [{BLOCK: 4096}]}
    - {configs: [{BLOCK: 1024}]}
