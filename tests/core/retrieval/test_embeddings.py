import numpy as np

from fw_core.film.references import Keyframe
from fw_core.retrieval.embeddings import Embeddings
from tests.painter import ColourClip


def test_after_a_restart_and_an_edit_a_long_film_is_read_from_few_files(store, monkeypatch):
    pictures = np.random.default_rng(0).integers(256, size=(1001, 2, 2, 3), dtype=np.uint8)
    added, *keyframes = (Keyframe(store.put_image(picture)) for picture in pictures)
    before = Embeddings(store, ColourClip()).pictures(keyframes)
    reads = []
    monkeypatch.setattr(store, "find", lambda key, find=store.find: reads.append(key) or find(key))
    assert Embeddings(store, ColourClip()).pictures(keyframes).equal(before) and len(reads) < 250
    reads.clear()
    after = Embeddings(store, ColourClip()).pictures([added, *keyframes])
    assert after[1:].equal(before) and len(reads) < 500
