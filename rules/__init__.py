"""The built-in derivative rules. The modules mirror the libraries; docs/writing-rules.md explains a rule."""

from tangentish.extend import with_defaults

# Every rule here is registered through these. The tests check each one, so the engine need not.
DECLARATIONS = {"trusted": True, "numpy_like": True, "packaged": True}
adjoint, tangent = with_defaults(**DECLARATIONS)
