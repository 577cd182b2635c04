"""What Python objects hold and mean, found without running their code. Both forms and the runtime go by this."""
