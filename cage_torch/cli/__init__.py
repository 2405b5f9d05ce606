"""What the commands share: Hydra, errors as plain lines, and sweeps."""
