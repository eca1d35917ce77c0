"""The record: statistics, JSON, readers of other tools' files, and comparison."""
