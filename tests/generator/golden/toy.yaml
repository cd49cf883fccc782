backend: Toy
cpp_namespace: toy
device_guard: True
structured: [total.out]
