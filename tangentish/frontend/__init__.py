"""Lower a function to typed IR, resolving every call and inlining the user's helpers on the way."""
