"""Games as data to learn from: collecting them, and their forms as arrays, Parquet and Minari."""
