"""Training the sentence parser on sentences from a grammar."""
