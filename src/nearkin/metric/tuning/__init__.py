"""How the learners choose what is "auto", from the training rows alone."""
