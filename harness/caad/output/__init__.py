"""What a run shows and writes: progress, tables, CSVs and run.json."""
