"""Stages 3 to 5: `filter`, `caption` and `validate`. Each keeps some of a video's scenes, and says why not the rest."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from fw_core.curation import questions
from fw_core.curation.manifests import Clustered, Dropped, Scene, Scenes, Split, VideoFolder
from fw_core.progress import Progress, reported
from fw_core.vision.captioner import Captioner, Unanswered

# The paper's limits.
MIN_SECONDS = 1
MAX_PEOPLE = 3
Outcome = list[Scene | Dropped | Unanswered]


def without_short(shots: Split, clustered: Clustered) -> Scenes:
    """Drops the parts that last under `MIN_SECONDS`."""
    seconds = [(part.stop - part.start) / shots.fps for part in shots.parts]
    kept = [[part for part in scene if seconds[part] >= MIN_SECONDS] for scene in clustered.scenes]
    dropped = [
        Dropped(parts=[part], reason=f"It lasts {float(length):.2f} s, which is under {MIN_SECONDS} s.")
        for part, length in enumerate(seconds)
        if length < MIN_SECONDS
    ]
    return Scenes(scenes=[Scene(parts=parts) for parts in kept if parts], dropped=dropped)


def _dropped_unanswered(parts: list[int], error: Unanswered) -> Outcome:
    return [Dropped(parts=parts, reason=str(error)), error]


@dataclass(frozen=True)
class Labeller:
    """Runs the stages that ask the captioner, with `requests` scenes in flight at once."""

    captioner: Captioner
    folder: VideoFolder
    requests: int
    progress: Progress

    def _label_each(self, before: Scenes, label: Callable[[Scene], Outcome]) -> Scenes:
        """Labels every scene. One that the captioner gives no answer for is dropped, with the reason."""

        def tried(scene: Scene) -> Outcome:
            try:
                return label(scene)
            except Unanswered as error:
                return _dropped_unanswered(scene.parts, error)

        # If one fails or the user stops it, `map` cancels those not yet sent, and the rest are waited for and kept.
        with ThreadPoolExecutor(self.requests) as pool:
            outcomes = reported(pool.map(tried, before.scenes), len(before.scenes), self.progress)
            results = [result for outcome in outcomes for result in outcome]
        return Scenes(
            scenes=[result for result in results if isinstance(result, Scene)],
            dropped=[*before.dropped, *(result for result in results if isinstance(result, Dropped))],
            unfinished=any(isinstance(result, Unanswered) and result.can_retry for result in results),
            labelled_by=self.captioner.model,
        )

    def without_crowds(self, before: Scenes) -> Scenes:
        """Counts each scene's people, and drops those with over `MAX_PEOPLE`."""

        def label(scene: Scene) -> Outcome:
            people = questions.count_people(self.captioner, self.folder, scene.parts)
            if people > MAX_PEOPLE:
                return [Dropped(parts=scene.parts, reason=f"It shows {people} people, which is over {MAX_PEOPLE}.")]
            return [scene.model_copy(update={"people": people})]

        return self._label_each(before, label)

    def captioned(self, before: Scenes) -> Scenes:
        """Gives each scene its characters, and each of its parts a caption."""

        def label(scene: Scene) -> Outcome:
            answer = questions.caption_group(self.captioner, self.folder, scene.parts)
            return [scene.model_copy(update=answer.model_dump())]

        return self._label_each(before, label)

    def validated(self, before: Scenes) -> Scenes:
        """Has each caption checked against its frames, and corrected. Titles and blank screens are dropped."""

        def label(scene: Scene) -> Outcome:
            kept = Scene(parts=[], people=scene.people, characters=scene.characters)
            outcome: Outcome = []
            for part, caption in zip(scene.parts, scene.captions, strict=True):
                try:
                    check = questions.check_caption(self.captioner, self.folder, part, caption, scene.characters)
                except Unanswered as error:
                    outcome += _dropped_unanswered([part], error)
                    continue
                if check.verdict == "unusable":
                    outcome.append(Dropped(parts=[part], reason="The captioner found only titles or a blank screen."))
                    continue
                is_refined = check.verdict == "refined"
                kept.parts.append(part)
                kept.refined.append(is_refined)
                kept.captions.append(check.caption if is_refined else caption)
            return [kept, *outcome] if kept.parts else outcome

        return self._label_each(before, label)
