"""FilmWeaver's core: films, caches, retrieval and the render step. Nothing here imports ComfyUI."""
