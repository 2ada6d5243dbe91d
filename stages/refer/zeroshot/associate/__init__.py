"""Which detections are one object over time?"""
