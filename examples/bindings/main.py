import fir
import numpy as np

plan = fir.Plan(np.float32([0.5, 0.5]))
print("block =", plan.block)
print("moving average =", plan.run(np.float32([1, 3, 5, 7])))
