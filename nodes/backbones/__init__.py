"""One file for each model family, and the sampler and fingerprints that they share."""
