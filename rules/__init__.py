"""The built-in derivative rules. The modules mirror the libraries; docs/writing-rules.md explains a rule."""
