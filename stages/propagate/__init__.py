"""Stage 2: carry each object of a track from its keyframe through the whole video, in both directions."""
