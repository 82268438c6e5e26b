"""The demo model's world, codec and vocabulary: what stands in for footage, a VAE and a language model."""
