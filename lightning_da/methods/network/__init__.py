"""One network: an encoder, a head and a list of terms."""
