"""Arrays of libraries that opmux does not know."""

import numpy as np


class Foreign:
    """An array that offers only __dlpack__."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Old(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class WithNamespace(Foreign):
    def __array_namespace__(self):
        return WithNamespace

    @staticmethod
    def from_dlpack(tensor):
        return WithNamespace(np.from_dlpack(tensor))
