"""Everything that one export writes, for the node and the command line alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fw_core.errors import FilmWeaverError
from fw_core.export.contact_sheet import write_contact_sheet
from fw_core.export.joining import export
from fw_core.export.timeline import edl_rate, require_timeline, write_timeline
from fw_core.film.shot import Format, Shot
from fw_core.media.video import DELIVERY
from fw_core.progress import Progress, silent
from fw_core.store.store import SUFFIXES, Store


@dataclass(frozen=True)
class Delivery:
    """The files that an export is to write. Making one checks that it can be done, so make it before sampling."""

    kind: str = "mp4"
    timeline: bool = False
    contact_sheet: bool = False

    def __post_init__(self) -> None:
        if self.kind not in DELIVERY:
            raise FilmWeaverError(f"There is no format {self.kind}. Choose {', '.join(DELIVERY)}.")
        if self.timeline:
            require_timeline()

    def notices(self, video_format: Format) -> list[str]:
        """A line for each file that was asked for and cannot be written in this format."""
        if self.timeline and not edl_rate(video_format.fps):
            rate = float(video_format.fps)
            return [f"There is no EDL, as timecode has no {rate:.5g} fps. For one, export at 24, 25 or 30."]
        return []

    def write(
        self,
        store: Store,
        shots: Sequence[Shot],
        video_format: Format,
        stem: Path,
        progress: Progress = silent,
        tags: Mapping[str, str] | None = None,
        track: str | None = None,
    ) -> dict[str, Path]:
        """Writes the files, whose paths all start with `stem`. `track` is the key of the film's soundtrack.

        Gives them by name: `video`, and if they were asked for `otio`, `edl` and `contact_sheet`.
        """
        files = {"video": Path(f"{stem}{SUFFIXES[self.kind]}")}
        export(store, shots, files["video"], self.kind, progress, video_format, tags, track)
        if self.timeline:
            folder = Path(f"{str(stem).removesuffix('_')}_edit")
            files |= write_timeline(store, shots, video_format, folder, self.kind, progress, track)
        if self.contact_sheet:
            files["contact_sheet"] = Path(f"{stem}.png")
            write_contact_sheet(store, shots, files["contact_sheet"], progress)
        return files
