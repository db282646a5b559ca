"""Players that sample the hidden cards and look ahead."""
