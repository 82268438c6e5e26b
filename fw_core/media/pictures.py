"""Single pictures: [H, W, 3] arrays of 8-bit RGB."""

from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps
from torch import Tensor

from fw_core.errors import FilmWeaverError

Picture = NDArray[np.uint8]
MAX_SIDE = 8192  # of a video
MAX_PIXELS = 128 * 10**6  # of an image; phones reach 108 million
_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")  # and not EPS, for which Pillow would run a program
# For each kind of colour profile, the mode that it converts from and the modes of the images that it can describe.
_PROFILE_MODES = {"RGB": ("RGB", ("RGB", "RGBA")), "GRAY": ("L", ("L", "LA")), "CMYK": ("CMYK", ("CMYK",))}


def from_floats(frame: Tensor) -> Picture:
    """Converts [H, W, C] in 0..1 to a picture. Grey is spread over the channels, and transparency becomes white."""
    check_size(frame.shape[1], frame.shape[0])
    frame = frame.float().clamp(0, 1)
    if frame.shape[-1] in (2, 4):
        frame = torch.lerp(torch.ones_like(frame[..., :-1]), frame[..., :-1], frame[..., -1:])
    picture: Picture = frame.mul_(255).round_().to("cpu", torch.uint8).expand(-1, -1, 3).contiguous().numpy()
    return picture


def to_floats(pictures: list[Picture]) -> Tensor:
    """Stacks pictures as frames [N, H, W, 3] in 0..1."""
    return torch.from_numpy(np.stack(pictures)).float().div_(255)


def check_size(width: int, height: int) -> None:
    """Refuses a picture of over `MAX_PIXELS`."""
    if width * height > MAX_PIXELS:
        raise FilmWeaverError(f"The picture is {width}x{height}. Scale it to {MAX_PIXELS // 10**6} megapixels or less.")


def on_white(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """The image in RGB, over a white ground."""
    ground = Image.new("RGB", image.size, "white")
    ground.paste(image, mask=alpha)
    return ground


def _in_srgb(image: Image.Image, profile_bytes: bytes | None) -> Image.Image:
    """The image in RGB, by its colour profile. One that an editor left from another kind of image is passed over."""
    if profile_bytes:
        profile = ImageCms.ImageCmsProfile(BytesIO(profile_bytes))
        mode, described = _PROFILE_MODES.get(profile.profile.xcolor_space.strip(), ("", ()))
        if image.mode in described:
            to_srgb = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
            return to_srgb.apply(image.convert(mode))
    return image.convert("RGB")


def open_picture(path: Path) -> Picture:
    """Reads an image file as a picture in sRGB, upright, and on white."""
    try:
        with Image.open(path, formats=_FORMATS) as file:
            check_size(*file.size)
            image = ImageOps.exif_transpose(file)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise FilmWeaverError(f"{path} cannot be read as an image ({error}). Name a PNG, JPEG or WebP.") from error
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale it
        grey = from_floats(torch.from_numpy(np.array(image, np.float32))[..., None] / 65535)
        image = Image.fromarray(grey[..., 0])
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA")
    try:
        colours = _in_srgb(image, profile)
    except (OSError, ImageCms.PyCMSError) as error:
        raise FilmWeaverError(f"{path} has a damaged colour profile ({error}). Save it again, in sRGB.") from error
    return np.array(on_white(colours, image.convert("RGBA").getchannel("A")))


def cover(picture: Picture, width: int, height: int) -> Picture:
    """Scales a picture to fill the size, and crops the excess evenly."""
    if picture.shape[:2] == (height, width):
        return picture
    return np.array(ImageOps.fit(Image.fromarray(picture), (width, height), Image.Resampling.LANCZOS))


def contain(picture: Picture, width: int, height: int, fill: tuple[int, ...] | None = None) -> Picture:
    """Scales a picture to fit the size whole, and pads it with `fill` or else with its own mean colour."""
    if picture.shape[:2] == (height, width):
        return picture
    image = Image.fromarray(picture)
    scale = min(width / image.width, height / image.height)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    image = image.resize(size, Image.Resampling.LANCZOS)
    ground = fill or image.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
    canvas = Image.new("RGB", (width, height), ground)
    canvas.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    return np.array(canvas)
