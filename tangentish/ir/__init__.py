"""The intermediate representation: the vocabulary that every pass shares."""
