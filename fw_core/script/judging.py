"""Best of n: the take that is most like what it drew on, among those that have least wrong and follow their prompt."""

from collections.abc import Sequence

from fw_core.film.references import Keyframe
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.queries import queries
from fw_core.retrieval.ranking import AS_GOOD
from fw_core.script.plan import PlannedShot
from fw_core.store.store import Store
from fw_core.store.takes import Take
from fw_core.vision.faults import gravity
from fw_core.vision.judge import judge


def best_take(store: Store, embeddings: Embeddings, shot: PlannedShot, takes: Sequence[Take]) -> int:
    """The index of the best take. With no references to be like, it is the one that follows its prompt best."""
    references = takes[0].references
    asked = [query for beat in shot.beats for query in queries(beat.prompt.worded())]
    faults = []
    follows = []
    alike = []
    for take in takes:
        pictures = embeddings.pictures([Keyframe(image) for _, image in take.keyed.keyframes])
        # The surest way to be like a reference is to be a still copy of it.
        faults.append(gravity(judge(store, take.keyed.shot).faults))
        follows.append(float(embeddings.scores(asked, pictures)[0].amax(1).mean()))
        if references:
            alike.append(float((embeddings.pictures(list(map(Keyframe, references))) @ pictures.T).mean()))
    fit = [index for index in range(len(takes)) if faults[index] == min(faults)]
    fit = [index for index in fit if follows[index] >= max(follows[other] for other in fit) - AS_GOOD]
    return max(fit, key=(alike or follows).__getitem__)
