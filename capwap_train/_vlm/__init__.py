"""Tune a pretrained vision-language model with GRPO and LoRA."""
