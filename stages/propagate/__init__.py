"""Stage 2: carry a track's keyframe through the whole video, in both directions."""
