"""Ways to score an answer: by matching, by assertions or by a judge."""
