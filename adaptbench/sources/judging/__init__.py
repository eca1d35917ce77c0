"""Judging candidates. Two processes take turns on shared memory, one call at a time.

The referee's has the reference. It makes each call's values, and judges each call's outputs. The contestant's
has one candidate, which it times. It never holds an expected answer or a verdict.
"""
