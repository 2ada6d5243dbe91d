"""Where are the objects on a frame, and what do they look like?"""
