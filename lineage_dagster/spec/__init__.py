"""What a step is: model, prompt, contract and hashes. No database, network or Dagster."""
