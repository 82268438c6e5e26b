"""Running a script on one or several ComfyUIs, from the command line. docs/servers.md is the manual."""
