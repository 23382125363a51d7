"""The parts of scripts/check-gpu."""
