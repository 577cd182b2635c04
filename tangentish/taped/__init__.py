"""The taped form: the user's own control flow, with each operation recording its adjoint as it runs."""
