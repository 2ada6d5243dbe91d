"""Which objects fit the sentence, and how sure is that?"""
