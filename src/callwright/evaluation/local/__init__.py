"""A model that runs in this process, with no server. Only ``decoding`` needs torch."""
