# On the stand-in, a launch with a cold cache takes a microsecond for each block. It fails with more than 1024 threads.
- template: rotor::rotate
  params: [BLOCKS, THREADS, SHIFT]
  kernel: {CUDA: rotate_tile}
  heuristics:
    - device: cuda
      configs:
        - {BLOCKS: 30, THREADS: 32, SHIFT: 1}
        - {BLOCKS: 1, THREADS: 2048, SHIFT: 1}
        - {BLOCKS: 10, THREADS: 32, SHIFT: 1}
        - {BLOCKS: 2, THREADS: 32, SHIFT: 2}
        - {BLOCKS: 20, THREADS: 32, SHIFT: 1}
