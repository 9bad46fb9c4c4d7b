"""The core's commands, and the arguments that all commands share."""
