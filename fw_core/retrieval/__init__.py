"""Choosing a shot's keyframes, and finding those that a prompt calls for."""
