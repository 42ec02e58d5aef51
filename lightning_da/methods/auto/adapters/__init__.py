"""Ways of carrying any learner over to the target."""
