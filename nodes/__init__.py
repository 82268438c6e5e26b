"""All the code that imports ComfyUI."""
