"""From a recipe to TRL's GRPOConfig."""

import dataclasses
from pathlib import Path
from typing import Any

from trl import GRPOConfig

from capwap_eval._base.errors import InputError, describe, did_you_mean, show
from capwap_train._loop.distributed import Distributed
from capwap_train._recipe.vlm_schema import VlmRecipe

# These would change which images a step takes, keep a second checkpoint or optimiser, send or store a key, or run a
# model's own code.
_NOT_PASSED = tuple(
    """adam_ auto_find_batch_size data_seed deepspeed eval_ fsdp generation_batch_size hub_ load_best lr_scheduler
    model_init num_iterations num_train_epochs optim parallelism push_to_hub resume_from save_ steps_per_generation
    sync_ref trust_remote_code use_adaptive_entropy warmup_ weight_decay""".split()
)


def trl_settings(recipe: VlmRecipe, out: Path, dist: Distributed, steps: int) -> Any:
    grpo, precision = recipe.grpo, dist.accelerator.mixed_precision
    captions = grpo.images_per_step * grpo.candidates
    own, left = divmod(captions, dist.world_size)
    if left:
        raise InputError(
            f"a step has {captions} captions, which {dist.world_size} processes cannot share. "
            "Change grpo.images_per_step or grpo.candidates."
        )
    batch = next(size for size in range(min(grpo.batch_size, own), 0, -1) if own % size == 0)
    managed = {
        "output_dir": str(out),
        "max_steps": steps,
        "seed": recipe.seed,
        "learning_rate": grpo.learning_rate,
        "num_generations": grpo.candidates,
        "per_device_train_batch_size": batch,
        "gradient_accumulation_steps": own // batch,
        "max_completion_length": recipe.policy.max_tokens,
        "temperature": grpo.temperature,
        "beta": grpo.kl_weight,
        "use_cpu": dist.device.type == "cpu",
        "bf16": precision == "bf16",
        "fp16": precision == "fp16",
        "accelerator_config": {"use_configured_state": True},
        "chat_template_kwargs": {"enable_thinking": False},
        "shuffle_dataset": False,
        "remove_unused_columns": False,
        "save_strategy": "no",
        "logging_strategy": "steps",
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "disable_tqdm": True,
    }
    known = {each.name for each in dataclasses.fields(GRPOConfig)}
    for key in recipe.trl:
        if key in managed or key.startswith(_NOT_PASSED):
            raise InputError(f"trl.{key} is set by the run itself. Leave it out of the [trl] table.")
        if key not in known:
            raise InputError(f"TRL's GRPOConfig has no argument {show(key)}.{did_you_mean(key, known)} Leave it out.")
    # Recomputing activations saves memory that a CPU has to spare, at a third more time.
    recomputing = "activation_checkpointing" if "activation_checkpointing" in known else "gradient_checkpointing"
    defaults = {recomputing: dist.device.type != "cpu", "dataloader_pin_memory": False}
    defaults |= {"report_to": "none", "vllm_server_host": "127.0.0.1"}
    try:
        settings = GRPOConfig(**defaults | recipe.trl | managed)
    except (TypeError, ValueError) as error:
        raise InputError(f"TRL refuses its settings ({describe(error)}). Mend the [trl] table.") from error
    if settings.n_gpu > 1:
        raise InputError(
            f"this process sees {settings.n_gpu} GPUs. Start one for each with `accelerate launch`, "
            "or choose one with CUDA_VISIBLE_DEVICES."
        )
    if dist.accelerator.distributed_type in ("DEEPSPEED", "FSDP"):
        raise InputError("a run keeps the whole model in each process. Launch it without DeepSpeed and FSDP.")
    return settings
