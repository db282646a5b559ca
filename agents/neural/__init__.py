"""Networks as players: their inputs, their files and the shipped ones."""
