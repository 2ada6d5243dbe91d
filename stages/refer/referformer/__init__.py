"""ReferFormer (Wu et al. 2022) as a referrer."""
