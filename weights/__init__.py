"""Which pretrained models exist, and how they get onto this machine."""
