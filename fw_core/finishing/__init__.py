"""From approved drafts to the film at its final size and rate. docs/finishing.md is the manual."""
