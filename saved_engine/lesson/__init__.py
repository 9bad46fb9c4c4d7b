"""The ten-minute lesson: the real engine on a small MLP over points in a plane.

`learning` and `walk` need torch. The rest reads what they found, so the lesson opens without it.
"""
