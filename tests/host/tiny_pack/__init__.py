"""A node pack for the tests: each family's parts in the host's real classes, tiny and random.

The stock loaders build text encoders and most VAEs only at full size.
"""

from .families import FAMILIES


class TinyParts:
    RETURN_TYPES, FUNCTION = ("MODEL", "MODEL", "CLIP", "VAE", "VAE"), "load"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"family": (list(FAMILIES),)}}

    def load(self, family):
        return FAMILIES[family]()


NODE_CLASS_MAPPINGS = {"TinyParts": TinyParts}
