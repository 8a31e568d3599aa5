"""The built-in metrics, one family a module. They use only the public API of capwap_eval."""
