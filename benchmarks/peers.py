"""Each workload's gradient in autograd, PyTorch and JAX, written as their users would write it."""

import functools
import types

import numpy as np
import workloads


def on(library):
    """The workloads, with another library in the place of NumPy. That is all that most of them need."""
    namespace = dict(vars(workloads), np=library)
    functions = {name: each for name, each in namespace.items() if isinstance(each, types.FunctionType)}
    namespace.update({name: types.FunctionType(each.__code__, namespace) for name, each in functions.items()})
    return types.SimpleNamespace(**namespace)


def heat_change(conductivity, u):
    return conductivity * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1])


def seidel_by_cells(stack, start, sweeps):
    """A tape would copy the whole grid for each assignment, so every cell is a value of its own."""
    rows, columns = start.shape
    u = {(i, j): cell for i, row in enumerate(start) for j, cell in enumerate(row)}
    for _ in range(sweeps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                u[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
    cells = stack(list(u.values()))
    return cells @ cells


def autograd(name, args):
    import autograd.numpy as anp
    from autograd import grad

    def heat(conductivity, u, steps):
        for _ in range(steps):
            u = u + anp.pad(heat_change(conductivity, u), 1, "constant")
        return anp.sum(u * u)

    rewritten = {"heat": heat, "seidel": functools.partial(seidel_by_cells, anp.stack)}
    return functools.partial(grad(rewritten.get(name) or getattr(on(anp), name)), *args)


def torch(name, args):
    import torch
    from torch.utils import _pytree as trees

    def heat(conductivity, start, steps):
        u = start.clone()
        for _ in range(steps):
            u[1:-1, 1:-1] += heat_change(conductivity, u)
        return torch.sum(u * u)

    def logaddexp(number, tensor):
        return torch.logaddexp(tensor.new_tensor(number), tensor)

    library = types.SimpleNamespace(**vars(torch) | {"array": torch.stack, "max": torch.amax, "logaddexp": logaddexp})
    rewritten = {"heat": heat, "seidel": functools.partial(seidel_by_cells, torch.stack)}
    function = rewritten.get(name) or getattr(on(library), name)
    first, *rest = trees.tree_map_only(np.ndarray, torch.from_numpy, args)
    leaves = [each.requires_grad_() for each in trees.tree_leaves(first)]
    return lambda: torch.autograd.grad(function(first, *rest), leaves)


def jax(name, args):
    import jax
    import scans

    jax.config.update("jax_enable_x64", True)
    function = getattr(scans if name in workloads.LOOPS else on(jax.numpy), name)
    counts = [place for place, each in enumerate(args) if isinstance(each, int)]
    gradient = jax.jit(jax.grad(function), static_argnums=counts)
    on_device = [each if isinstance(each, int) else jax.device_put(each) for each in args]
    return lambda: jax.block_until_ready(gradient(*on_device))
