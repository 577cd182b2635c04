"""Store a release's pickles and exported modules, with the numbers that they give: `python generate.py RELEASE`.

Run it once, with that release and its integration extra installed. Later releases must open the files as they are.
"""

import contextlib
import functools
import importlib
import json
import os
import pickle
import shlex
import subprocess
import sys
import types
from pathlib import Path

import cloudpickle
from replay import HERE, replay

from tangentish import checkpoint, grad, hessian, hvp, jacobian, value_and_grad
from tangentish.interop import to_jax, to_torch

VECTOR = "--type 'x=float64[:]'"
EXPORTS = {
    "grad": "energy",
    "value_and_grad-options": "with_aux --mode value_and_grad --wrt x,y --has-aux",
    "vjp": f"field --mode vjp {VECTOR}",
    "jvp": f"field --mode jvp {VECTOR}",
    "hvp": f"energy --mode hvp {VECTOR}",
    "jacobian": f"field --mode jacobian {VECTOR}",
    "hessian": f"energy --mode hessian {VECTOR}",
    "decorated": f"decorated {VECTOR}",
    "rules": f"with_rules {VECTOR}",
    "rule_with_object": f"amplified {VECTOR}",
    "root": f"root {VECTOR}",
    "jit": f"energy --jit {VECTOR}",
    "jit-hvp": f"energy --jit --mode hvp {VECTOR}",
    **{f"taped-{mode}": f"taped --mode {mode}" for mode in ("grad", "value_and_grad", "jvp", "hvp", "hessian")},
    **{f"taped-{mode}": f"taped_field --mode {mode}" for mode in ("vjp", "jacobian")},
}


def derivatives(model):
    return {
        "grad": grad(model.energy),
        "decorated": model.decorated,
        "value_and_grad-options": value_and_grad(model.with_aux, (0, 1), argnames="scale", has_aux=True),
        "partial": grad(functools.partial(model.with_aux, y=model.WEIGHTS), has_aux=True),
        "jit": grad(model.energy, jit=True),
        "jacobian": jacobian(model.field, mode="reverse"),
        "jacobian-forward_rule": jacobian(model.angles, (0,), mode="forward"),
        "hessian": hessian(model.energy),
        "hvp": hvp(model.energy),
        "checkpoint": grad(checkpoint(model.energy)),
        "method": grad(model.Spring(3.0).energy),
        "decorated_method": model.Spring(3.0).both,
        "taped": grad(model.taped),
        "rules": grad(model.with_rules),
        "rules-hvp": hvp(model.with_rules),
        "rule_with_object": grad(model.amplified),
        "markers": grad(model.marked),
        "public_names": model.mentions_everything,
        "torch": to_torch(model.field),
        "jax": to_jax(model.field),
    }


def as_script():
    """The model as cloudpickle sees a script, under a name that has no path of this machine in it."""
    script = types.ModuleType("__main__")
    script.__file__ = "stored_model.py"
    exec(compile(Path(script.__file__).read_text(), script.__file__, "exec"), vars(script))
    return script


def write_pickles(folder, model, dumps):
    folder.mkdir(parents=True)
    for name, derivative in derivatives(model).items():
        (folder / f"{name}.pickle").write_bytes(dumps(derivative))


def write_modules(folder):
    folder.mkdir()
    for name, options in EXPORTS.items():
        path = folder / f"{name}.py"
        arguments = shlex.split(f"stored_model.py:{options} -o {path.as_posix()}")
        subprocess.run([sys.executable, "-m", "tangentish", *arguments], check=True)
        path.write_text(
            path.read_text().replace(f"{Path.cwd()}{os.sep}", "")
        )  # the docstring may name the model's file


def main(release):
    (root := Path(release)).mkdir()
    write_pickles(root / f"cloudpickle-{sys.implementation.cache_tag}", as_script(), cloudpickle.dumps)
    write_pickles(root / "pickle", importlib.import_module("stored_model"), pickle.dumps)
    write_modules(root / "exported")
    numbers = {}
    for folder in sorted(root.iterdir()):
        numbers |= replay(release, sorted(f"{folder.name}/{path.name}" for path in folder.glob("*.*")))
    lines = (f"  {json.dumps(file)}: {json.dumps(each)}" for file, each in numbers.items())
    (root / "numbers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with contextlib.chdir(HERE):
        main(sys.argv[1])
