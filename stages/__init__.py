"""The three values (video, query, track) and the steps that turn one into the next.

Nothing here imports PyTorch until a step has work to do, which is what makes a cached run quick.
"""
