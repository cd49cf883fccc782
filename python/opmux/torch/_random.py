"""Makes a graph that has a backward run each call of a random operator exactly once.

The tag `nondeterministic_seeded` is not enough there. torch merges equal calls unless they are on a list of its own,
and it does not see the tag of a call that writes, since that has become an argument of another node.
"""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch._functorch import partitioners
from torch._functorch.compile_utils import rand_ops
from torch._higher_order_ops.auto_functionalize import auto_functionalized, auto_functionalized_v2
from torch.utils.checkpoint import CheckpointPolicy

from ._schema import Schema

_WRITES = auto_functionalized_v2, auto_functionalized
_random_ops: set[Any] = set()


def run_each_call_once(schema: Schema) -> None:
    _random_ops.add(schema.op)
    targets = [schema.op.overloadpacket]
    if any(argument.is_mutable for argument in schema.arguments):
        targets += _WRITES
    rand_ops.extend([target for target in targets if target not in rand_ops])


def _save_random_results(joint: torch.fx.GraphModule, *args: object, **kwargs: object) -> Any:
    """A checkpoint would otherwise repeat the call in the backward, and get other numbers than the forward had.

    torch restores no generator for a call that writes, and for one on a GPU, not the CPU's, from which seeds are drawn.
    """
    for node in joint.graph.nodes:
        if (node.args[0] if node.target in _WRITES else node.target) in _random_ops:
            for each in (node, *(user for user in node.users if user.target is operator.getitem)):
                each.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    return _clean_up_tags(joint, *args, **kwargs)


_clean_up_tags, partitioners.cleanup_recompute_tags = partitioners.cleanup_recompute_tags, _save_random_results
