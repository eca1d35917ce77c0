"""From rounds to answers: pooling them, estimating a change, and the verdict."""
