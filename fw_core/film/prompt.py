"""What a prompt may be."""

from fw_core.errors import FilmWeaverError

MAX_PROMPT_CHARACTERS = 20_000


def checked_prompt(prompt: str) -> str:
    """The prompt without the invisible differences that pasting brings, which must not change a key."""
    if not prompt.strip():
        raise FilmWeaverError("The prompt is empty. Describe what the shot shows.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise FilmWeaverError(f"The prompt has {len(prompt)} characters. Cut it to {MAX_PROMPT_CHARACTERS}.")
    return prompt.strip().replace("\u00a0", " ").replace("\r\n", "\n")


SETTLING_SECONDS = 4  # for this long after a new prompt, any change of light is taken as asked for
