"""The metric contract, the registry, and the evaluator under every verb."""
