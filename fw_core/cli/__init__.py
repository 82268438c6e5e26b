"""The `filmweaver` command: one file for each verb."""
